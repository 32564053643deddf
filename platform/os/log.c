#include "platform/os/log.h"

#include "platform/base/calendar.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/runtime.h"
#include "platform/os/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The texts are never freed: a writer, or the child of a fork, may be reading them. */
static struct {
	struct log_stderr first_stderr;
	const char *_Atomic path, *_Atomic collector;
	void (*send)(const char *address, const char *text);
} destination;

static void add_line(const char *text, bool is_fatal)
{
	struct runtime *runtime = runtime_current;

	if (!runtime_is_here(runtime))
		return;

	struct log *log = &runtime->log;
	uint64_t number = log->claimed;

	do {
		if (number - log->written >= LOG_LINES)
			return;
	} while (!atomic_compare_exchange_weak(&log->claimed, &number, number + 1));

	struct log_entry *entry = &log->entries[number % LOG_LINES];

	snprintf(entry->text, sizeof(entry->text), "%s", text);
	/* Names and paths come from users: keep them from steering a terminal. */
	for (char *at = entry->text; *at; at++)
		if ((unsigned char)*at < ' ' || *at == 0x7f)
			*at = '?';
	entry->is_fatal = is_fatal;
	entry->is_ready = true;
	thread_post(&runtime->host_table.wake);
}

void log_line(const char *format, ...)
{
	int saved_errno = errno;
	char text[LOG_LINE_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	add_line(text, false);
	errno = saved_errno;
}

void log_fatal(const char *text)
{
	add_line(text, true);
}

void log_flush(uint64_t timeout_ns)
{
	const struct runtime *runtime = runtime_current;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	uint64_t claimed = runtime_is_here(runtime) ? runtime->log.claimed : 0;

	while (claimed && runtime->log.written < claimed && !runtime->failure &&
	       clock_ns(CLOCK_MONOTONIC) < deadline)
		thread_sleep(100 * MICROSECOND);
}

static struct log_stderr identify_stderr(void)
{
	struct log_stderr found = { "none" };
	struct stat status;

	/* One that closes on exec was opened by the program, after it had closed its stderr. */
	if (fstat(STDERR_FILENO, &status) == 0 && fcntl(STDERR_FILENO, F_GETFD) == 0)
		snprintf(found.text, sizeof(found.text), "%d:%ju:%ju", getpid(),
			 (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return found;
}

bool log_has_stderr(void)
{
	struct log_stderr now = identify_stderr();

	return strcmp(now.text, "none") != 0 &&
	       strcmp(now.text, destination.first_stderr.text) == 0;
}

struct log_stderr log_allow_stderr(const char *inherited)
{
	struct log_stderr *first = &destination.first_stderr;

	if (inherited)
		snprintf(first->text, sizeof(first->text), "%s", inherited);
	else
		*first = identify_stderr();
	return *first;
}

static int open_file(const char *path)
{
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
}

static void replace(const char *_Atomic *kept, const char *text)
{
	const char *old = *kept, *new = old &&strcmp(old, text) == 0 ? old : strdup(text);

	if (new)
		*kept = new;
}

int log_check_file(const char *path)
{
	int fd = open_file(path);

	return fd < 0 ? -errno : close(fd);
}

void log_to_file(const char *path)
{
	replace(&destination.path, path);
}

void log_to_collector(void (*send)(const char *address, const char *text), const char *address)
{
	destination.send = send;
	replace(&destination.collector, address);
}

static void write_to_file(const char *path, const char *text)
{
	char line[LOG_LINE_BYTES + 96];
	int fd = open_file(path);
	int length = snprintf(line, sizeof(line), "%sZ %d sigwalk: %s\n",
			      calendar_compact((int64_t)(clock_ns(CLOCK_REALTIME) / SECOND)).text,
			      getpid(), text);

	if (fd >= 0)
		descriptors_write(fd, line, (size_t)length);
	descriptors_close(&fd);
}

/* The writer's table is a copy, so the host cannot change the file between the check and the use.
 */
static void write_to_stderr(const char *text)
{
	struct pollfd stream = { .fd = STDERR_FILENO, .events = POLLOUT };
	char line[LOG_LINE_BYTES + 16];
	int length = snprintf(line, sizeof(line), "sigwalk: %s\n", text);

	/* A full pipe would keep this copy open. */
	if (log_has_stderr() && poll(&stream, 1, 0) == 1 && stream.revents == POLLOUT)
		descriptors_write(STDERR_FILENO, line, (size_t)length);
}

static struct log_entry *next_entry(struct log *log)
{
	struct log_entry *entry = &log->entries[log->written % LOG_LINES];

	return entry->is_ready ? entry : NULL;
}

/* One line to a thread, since each needs the host's stderr as it is then. */
static void *write_line(void *argument)
{
	struct log *log = argument;
	struct log_entry *entry = next_entry(log);
	const char *path = destination.path, *collector = destination.collector;

	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	if ((!path || entry->is_fatal) && !collector)
		write_to_stderr(entry->text);
	close(STDERR_FILENO);
	if ((!path || entry->is_fatal) && collector)
		destination.send(collector, entry->text);
	if (path)
		write_to_file(path, entry->text);
	entry->is_ready = false;
	log->written++;
	log->has_writer = false;
	thread_post(&runtime_current->host_table.wake);
	return NULL;
}

void log_dispatch(struct log *log)
{
	if (log->has_writer || !next_entry(log))
		return;
	log->has_writer = true;
	if (thread_start_with_own_table("sigwalk-log", write_line, log, true) != 0)
		log->has_writer = false;
}
