/* options_fuzz.c - any text is refused, or survives being handed down to a child. */
#include "control/options/options.h"
#include "control/options/pattern.h"

#include <stdlib.h>
#include <string.h>

static bool read_options(const char *text, struct options *options)
{
	struct error error;

	options_init(options);
	return !options_parse(options, text, &error) && !options_finish(options, &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct options options, inherited;
	char *text = strndup((const char *)bytes, size), path[PATH_MAX];
	struct error error;

	if (read_options(text, &options)) {
		char *first = options_format(&options, OPTIONS_ALL);

		if (!read_options(first, &inherited))
			abort();

		char *second = options_format(&inherited, OPTIONS_ALL);

		if (strcmp(first, second) != 0)
			abort();
		pattern_expand(options.out, &(struct pattern_values){ .needs_pid = true }, path,
			       &error);
		free(first);
		free(second);
	}
	free(text);
	return 0;
}
