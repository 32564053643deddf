#include "base/stream.h"

#include <stdlib.h>
#include <unistd.h>

struct stream {
	pid_t owner;
	void *state;
	cookie_write_function_t *write;
	cookie_close_function_t *close;
};

static ssize_t write_if_owner(void *cookie, const char *bytes, size_t size)
{
	struct stream *stream = cookie;

	return getpid() == stream->owner ? stream->write(stream->state, bytes, size)
					 : (ssize_t)size;
}

static int close_if_owner(void *cookie)
{
	struct stream *stream = cookie;
	int status = getpid() == stream->owner ? stream->close(stream->state) : 0;

	free(stream);
	return status;
}

FILE *stream_open(void *state, cookie_write_function_t *write, cookie_close_function_t *close)
{
	cookie_io_functions_t functions = { .write = write_if_owner, .close = close_if_owner };
	struct stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return NULL;
	*stream = (struct stream){ getpid(), state, write, close };

	FILE *file = fopencookie(stream, "w", functions);

	if (!file)
		free(stream);
	return file;
}
