#include "agent/net/secret.h"

#include "platform/base/text.h"
#include "platform/os/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES ((size_t)1 << 20)

static int store(struct secret *secret, const char *text, size_t size, const char *source,
		 struct error *error)
{
	const unsigned char *start = (const unsigned char *)text, *end = start + size;

	if (size >= strlen(TEXT_BYTE_ORDER_MARK) &&
	    !memcmp(text, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)))
		start += strlen(TEXT_BYTE_ORDER_MARK);
	while (start < end && *start <= ' ')
		start++;
	while (start < end && end[-1] <= ' ')
		end--;
	if ((size_t)(end - start) >= sizeof(secret->text))
		return error_set(error, E2BIG, "%s is longer than the limit of %zu bytes", source,
				 sizeof(secret->text) - 1);
	for (const unsigned char *at = start; at < end; at++)
		if (*at < ' ')
			return error_set(error, EINVAL, "%s must hold one line of text", source);
	*secret = (struct secret){ 0 };
	memcpy(secret->text, start, end - start);
	return 0;
}

int secret_read(struct secret *secret, const char *file, const char *variable, struct error *error)
{
	char *bytes;
	size_t size;

	if (!*file) {
		const char *value = getenv(variable) ?: "";

		return store(secret, value, strlen(value), variable, error);
	}

	int err = file_read(file, MAX_FILE_BYTES, &bytes, &size, error);

	if (err)
		return err;
	err = store(secret, bytes, size, file, error);
	free(bytes);
	return err || *secret->text ? err : error_set(error, EINVAL, "%s is empty", file);
}
