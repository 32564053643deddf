#include "platform/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(error->text, sizeof(error->text), format, args);
	va_end(args);
	return -code;
}

int error_from_errno(struct error *error, const char *format, ...)
{
	int code = errno ? errno : EIO;
	char what[sizeof(error->text) - 80];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	return error_set(error, code, "%s: %s", what, strerror(code));
}
