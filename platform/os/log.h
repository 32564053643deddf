/* log.h - the only way that sigwalk speaks inside a host. Context: thread.
 *
 * A line waits in memory for a thread of its own, so whoever logs touches no descriptor and never
 * waits. It goes to the log file; else to `sigwalk record`; else, from the first process alone, to
 * the stderr that it began with, if that is still its stderr. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	LOG_LINES = 16,
	LOG_LINE_BYTES = 1000,
};

/* A zeroed one is empty. Lines that find it full are dropped. */
struct log {
	_Atomic uint64_t claimed, written;
	atomic_bool has_writer;
	struct log_entry {
		atomic_bool is_ready;
		bool is_fatal, was_shown;
		char text[LOG_LINE_BYTES];
	} entries[LOG_LINES];
};

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For what stops the program: whoever started it is told, even if there is a log file. */
void log_fatal(const char *text);

/* Waits a moment for the lines so far. It takes no lock and allocates nothing. With no keeper, a
 * host thread writes those for stderr itself. */
void log_flush(uint64_t timeout_ns);

/* What a process's stderr is, as text that its descendants can be given. */
struct log_stderr {
	char text[64];
};

/* Context: the host's table. Whether a line would go to stderr, if it had nowhere else to go. */
bool log_has_stderr(void);
/* The same, unless lines go to a collector. */
bool log_needs_stderr(void);

/* These three set where lines go. That holds in the child of a fork too. */

/* NULL takes the calling process's stderr as it is now. Returns what was taken. */
struct log_stderr log_allow_stderr(const char *inherited);
void log_to_file(const char *path);
/* `address` is copied, and passed to `send` with each line. */
void log_to_collector(void (*send)(const char *address, const char *text), const char *address);

/* Context: our own table. Returns 0, or -errno if the file cannot be written. */
int log_check_file(const char *path);

/* Context: the keeper, and the base thread. Each starts a writer if its lines are waiting. */
void log_dispatch_to_stderr(struct log *log);
void log_dispatch(struct log *log);
/* The writer for stderr could not start. */
void log_note_failure(struct log *log);
