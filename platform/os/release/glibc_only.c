/* glibc_only.c - what the libraries in a release ask of glibc, and musl lacks.
 *
 * libsigwalk.so keeps these to itself. The plug-in exports them for the libraries that it brings,
 * where glibc's own come first. */
#include "platform/os/release/stand_in.h"

#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <syslog.h>

/* The arguments for the check come last, and are ignored. */
#define SAME_AS(type, name, plain, parameters, ...)                                                \
	STAND_IN(type, name, parameters)                                                           \
	{                                                                                          \
		return plain(__VA_ARGS__);                                                         \
	}

/* Its caller frees it with the C library's free, and strdup here is our own heap's. */
static char *copy_for_libc(const char *format, ...)
{
	va_list arguments;
	char *copy;

	va_start(arguments, format);

	int length = vasprintf(&copy, format, arguments);

	va_end(arguments);
	return length < 0 ? NULL : copy;
}

/* NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*,*insecureAPI*)
 */
SAME_AS(void *, __memcpy_chk, memcpy, (void *to, void *from, size_t size), to, from, size)
SAME_AS(void *, __memmove_chk, memmove, (void *to, void *from, size_t size), to, from, size)
SAME_AS(void *, __memset_chk, memset, (void *to, int byte, size_t size), to, byte, size)
SAME_AS(char *, __stpcpy_chk, stpcpy, (char *to, char *from), to, from)
SAME_AS(char *, __strcpy_chk, strcpy, (char *to, char *from), to, from)
SAME_AS(char *, __strcat_chk, strcat, (char *to, char *from), to, from)
SAME_AS(char *, __strncat_chk, strncat, (char *to, char *from, size_t size), to, from, size)
SAME_AS(int, __poll_chk, poll, (struct pollfd * fds, nfds_t count, int ms), fds, count, ms)
SAME_AS(char *, __strdup, copy_for_libc, (char *text), "%s", text)
SAME_AS(char *, __strndup, copy_for_libc, (char *text, size_t size), "%.*s",
	(int)MIN(size, INT_MAX), text)
SAME_AS(char *, __strtok_r, strtok_r, (char *text, char *stops, char **rest), text, stops, rest)
SAME_AS(unsigned long, __getauxval, getauxval, (unsigned long type), type)
SAME_AS(void *, __rawmemchr, memchr, (void *bytes, int byte), bytes, byte, SSIZE_MAX)

STAND_IN(long, __fdelt_chk, (long fd))
{
	return fd / LONG_BIT;
}

STAND_IN(size_t, __fread_chk, (void *to, size_t room, size_t size, size_t count, FILE *file))
{
	(void)room;
	return fread(to, size, count, file);
}

/* The largest room means that it is not known, and musl refuses such a size. */
static int format_into(char *text, size_t size, size_t room, const char *format, va_list arguments)
{
	return vsnprintf(text, MIN(MIN(size, room), INT_MAX), format, arguments);
}

static int log_to_system(int priority, const char *format, va_list arguments)
{
	vsyslog(priority, format, arguments);
	return 0;
}

/* Defines the call and its twin that takes a va_list. */
#define FORMATTER(name, call, ...)                                                                 \
	STAND_IN(int, __v##name##_chk, (__VA_ARGS__, const char *format, va_list arguments))       \
	{                                                                                          \
		(void)flag;                                                                        \
		return call;                                                                       \
	}                                                                                          \
	STAND_IN(int, __##name##_chk, (__VA_ARGS__, const char *format, ...))                      \
	{                                                                                          \
		va_list arguments;                                                                 \
                                                                                                   \
		(void)flag;                                                                        \
		va_start(arguments, format);                                                       \
                                                                                                   \
		int result = call;                                                                 \
                                                                                                   \
		va_end(arguments);                                                                 \
		return result;                                                                     \
	}

FORMATTER(snprintf, format_into(text, size, room, format, arguments), char *text, size_t size,
	  int flag, size_t room)
FORMATTER(sprintf, format_into(text, room, room, format, arguments), char *text, int flag,
	  size_t room)
FORMATTER(asprintf, vasprintf(text, format, arguments), char **text, int flag)
FORMATTER(fprintf, vfprintf(file, format, arguments), FILE *file, int flag)
FORMATTER(printf, vfprintf(stderr, format, arguments), int flag)
FORMATTER(syslog, log_to_system(priority, format, arguments), int priority, int flag)
/* NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier,cert-dcl*,*insecureAPI*) */
