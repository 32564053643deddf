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

static void wake_dispatchers(void)
{
	thread_post(&runtime_current->keeper.wake);
	runtime_wake();
}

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
	entry->was_shown = false;
	entry->is_ready = true;
	wake_dispatchers();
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

bool log_needs_stderr(void)
{
	return !destination.collector && log_has_stderr();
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
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0644);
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

/* Makes the caller the writer, if the next line is for stderr or is not, as asked. */
static struct log_entry *claim_next(struct log *log, bool for_stderr)
{
	struct log_entry *entry = &log->entries[log->written % LOG_LINES];

	if (!entry->is_ready || atomic_exchange(&log->has_writer, true))
		return NULL;
	entry = &log->entries[log->written % LOG_LINES];

	bool needs_stderr = !entry->was_shown && (!destination.path || entry->is_fatal) &&
			    !destination.collector &&
			    strtol(destination.first_stderr.text, NULL, 10) == getpid();

	if (entry->is_ready && needs_stderr == for_stderr)
		return entry;
	log->has_writer = false;
	/* The other dispatcher may have just found it taken. */
	if (!for_stderr)
		thread_post(&runtime_current->keeper.wake);
	else if (entry->is_ready)
		runtime_wake();
	return NULL;
}

static void finish(struct log_entry *entry, bool is_done)
{
	struct log *log = &runtime_current->log;

	entry->was_shown = true;
	entry->is_ready = !is_done;
	log->written += is_done;
	log->has_writer = false;
	wake_dispatchers();
}

static void *show_line(void *argument)
{
	struct log_entry *entry = argument;

	if (thread_self()) {
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
	}
	write_to_stderr(entry->text);
	if (thread_self())
		close(STDERR_FILENO);
	finish(entry, !destination.path);
	return NULL;
}

static void *write_line(void *argument)
{
	struct log_entry *entry = argument;
	const char *path = destination.path, *collector = destination.collector;

	if ((!path || entry->is_fatal) && collector)
		destination.send(collector, entry->text);
	if (path)
		write_to_file(path, entry->text);
	finish(entry, true);
	return NULL;
}

void log_note_failure(struct log *log)
{
	finish(&log->entries[log->written % LOG_LINES], !destination.path);
}

/* One line to a thread, since each needs the host's stderr as it is then. */
void log_dispatch_to_stderr(struct log *log)
{
	struct log_entry *entry = claim_next(log, true);

	if (entry && thread_start_as(THREAD_BARE | THREAD_OWN_TABLE | THREAD_KEEPS_STANDARD,
				     "sigwalk-log", show_line, entry)) {
		/* With no thread to be had, the keeper's own table will do. */
		write_to_stderr(entry->text);
		finish(entry, !destination.path);
	}
}

/* Only a file can be stuck. */
void log_dispatch(struct log *log)
{
	for (struct log_entry *entry; (entry = claim_next(log, false));)
		if (!destination.path || thread_start(NULL, "sigwalk-log", write_line, entry))
			write_line(entry);
}

void log_flush(uint64_t timeout_ns)
{
	struct runtime *runtime = runtime_current;
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	uint64_t claimed = runtime_is_here(runtime) ? runtime->log.claimed : 0;

	while (claimed && runtime->log.written < claimed && clock_ns(CLOCK_MONOTONIC) < deadline) {
		struct log_entry *entry = runtime->keeper.kind == KEEPER_NONE && !thread_self()
						  ? claim_next(&runtime->log, true)
						  : NULL;

		if (entry)
			show_line(entry);
		else if (runtime->has_base)
			thread_sleep(100 * MICROSECOND);
		else
			return;
	}
}
