#include "os/log.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void log_line(const char *format, ...)
{
	int saved_errno = errno;
	struct pollfd stream = { .fd = STDERR_FILENO, .events = POLLOUT };
	char text[1000], line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	/* Names and paths come from users: keep them from steering a terminal. */
	for (char *at = text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			*at = '?';

	int length = snprintf(line, sizeof(line), "sigwalk: %s\n", text);

	/* Not stdio, whose lock the host may hold. A closed pipe polls as POLLERR. */
	if (poll(&stream, 1, 0) == 1 && stream.revents == POLLOUT)
		(void)!write(STDERR_FILENO, line, (size_t)length);
	errno = saved_errno;
}
