#include "cli/progress.h"

#include "platform/base/text.h"
#include "platform/os/clock.h"
#include "platform/os/thread.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TICK (300 * MILLISECOND)
#define WIPE_LINE "\r\033[K"

enum {
	STEP_BYTES = 64 /* fits a narrow terminal: a line that wraps cannot be wiped */
};

static struct {
	pthread_mutex_t lock;
	struct condition ended;
	struct joinable thread;
	bool running;
	char step[3 * STEP_BYTES];
} progress = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void *tick(void *unused)
{
	uint64_t started = clock_ns(CLOCK_MONOTONIC);
	bool shown = false;

	pthread_mutex_lock(&progress.lock);
	while (progress.running) {
		if (thread_wait_for_change(&progress.ended, &progress.lock,
					   clock_ns(CLOCK_MONOTONIC) + TICK))
			continue;
		fprintf(stderr, WIPE_LINE "%5.1fs ",
			(double)(clock_ns(CLOCK_MONOTONIC) - started) / SECOND);
		text_print(stderr, progress.step);
		fflush(stderr);
		shown = true;
	}
	pthread_mutex_unlock(&progress.lock);
	if (shown)
		fputs(WIPE_LINE, stderr);
	fflush(stderr);
	return unused;
}

void progress_step(const char *format, ...)
{
	char step[STEP_BYTES];
	va_list args;

	if (!isatty(STDERR_FILENO))
		return;
	va_start(args, format);
	vsnprintf(step, sizeof(step), format, args);
	va_end(args);
	pthread_mutex_lock(&progress.lock);
	progress.step[text_repair(progress.step, step, strlen(step))] = '\0';
	if (!progress.running)
		progress.running = thread_start(&progress.thread, "progress", tick, NULL) == 0;
	pthread_mutex_unlock(&progress.lock);
}

void progress_end(void)
{
	if (!progress.running)
		return;
	pthread_mutex_lock(&progress.lock);
	progress.running = false;
	thread_announce_change(&progress.ended);
	pthread_mutex_unlock(&progress.lock);
	thread_join(&progress.thread);
}
