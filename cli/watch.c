#include "cli/watch.h"

#include "cli/cli.h"
#include "cli/lines/lines.h"
#include "cli/target.h"
#include "formats/blame.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#define REFRESH_NS SECOND
/* Lines are cut at the edge, since one that wrapped would push the top off the screen. */
#define BEGIN_SCREEN "\033[H\033[J\033[?7l"
#define END_SCREEN "\033[?7h"

enum {
	LINES_BESIDE_ROWS = 9
};

struct watch {
	struct report_arguments *arguments;
	struct target target;
	struct batch_decoder decoder;
	struct bundle bundle;
	enum event event;
	bool is_in_place;
};

static int begin(struct watch *watch, struct error *error)
{
	const struct report_arguments *arguments = watch->arguments;
	const struct input_choice *choice = &arguments->choice;
	struct options options;

	watch->event = choice->has_event ? choice->event
					 : report_inputs_main_event(EVENT_ALL, choice->type);
	options_init(&options);

	int err = target_open(&watch->target, arguments->pid, error)
			  ?: options_set(&options, "event",
					 choice->event_name ?: event_name(watch->event), error);

	if (!err && arguments->duration)
		err = options_set(&options, "duration", arguments->duration, error);
	options_default_out(&options);
	return err ?: options_finish(&options, error) ?: target_begin(&watch->target, WIRE_RECORD, &options, NULL, error);
}

static size_t rows_that_fit(const struct report_arguments *arguments)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_row)
		return arguments->table.rows;

	size_t room = (size_t)MAX(size.ws_row - LINES_BESIDE_ROWS, 2);

	return MIN(arguments->table.rows, arguments->top.callers_of ? room / 3 + 1 : room);
}

static int print_copy(struct watch *watch, struct profile **profile, struct error *error)
{
	struct report_arguments *arguments = watch->arguments;
	struct ranking_style style = arguments->table;
	int err = report_inputs_choose_type(*profile, arguments->choice.type, error);

	if (!err && arguments->choice.blames && !blame_apply(*profile))
		err = profile_explain(-ENOMEM, error);

	int64_t whole = (*profile)->magnitudes[(*profile)->main_type];

	style.rows = watch->is_in_place ? rows_that_fit(arguments) : style.rows;
	return err ?: filter_apply(&arguments->filter, true, profile, error) ?: top_print(*profile, whole, &arguments->top, NULL, &style, stdout, error);
}

/* Of all samples so far. */
static int show(struct watch *watch, struct error *error)
{
	struct bundle newest, shown = { 0 };
	int err = builder_take(&watch->decoder.builder, &newest, error);

	err = bundle_adopt_all(&watch->bundle, newest, error) ?: err;
	if (err)
		return err;
	if (!watch->bundle.profiles[watch->event])
		return error_set(error, ENOENT, "process %d has given no samples",
				 watch->arguments->pid);
	err = bundle_add_all(&shown, &watch->bundle, error);
	if (!err && watch->arguments->choice.adds_lines)
		lines_add_from_process(watch->arguments->pid, &shown);
	fputs(watch->is_in_place ? BEGIN_SCREEN : "", stdout);
	err = err ?: print_copy(watch, &shown.profiles[watch->event], error);
	fputs(watch->is_in_place ? END_SCREEN : "", stdout);
	bundle_clear(&shown);
	return fflush(stdout) == 0 ? err : error_from_errno(error, "cannot write to stdout");
}

/* What is asked for may yet come. */
static int refresh(struct watch *watch, struct error *error)
{
	int err = show(watch, error);

	if (err == -ENOENT && watch->is_in_place)
		cli_say("%s, so far", error->text);
	if (!err && !watch->is_in_place)
		putchar('\n');
	return err == -ENOENT ? 0 : err;
}

/* Until the process sends its last, as it does once we close our half. */
static int follow(struct watch *watch, int interrupts, struct error *error)
{
	const struct report_arguments *arguments = watch->arguments;
	struct pollfd ready[] = { { .fd = watch->target.socket, .events = POLLIN },
				  { .fd = interrupts, .events = POLLIN } };
	bool refreshes = watch->is_in_place || (!arguments->table.json && !arguments->duration);
	uint64_t due_ns = clock_ns(CLOCK_MONOTONIC) + REFRESH_NS;
	bool is_ending = false, has_all = false;
	struct signalfd_siginfo info;
	int err = 0;

	while (!err && !has_all) {
		char *state = NULL;

		if (poll(ready, 2, -1) < 0)
			continue;
		if (ready[1].revents && read(interrupts, &info, sizeof(info)) > 0) {
			if (is_ending)
				return 0;
			shutdown(ready[0].fd, SHUT_WR);
			is_ending = true;
			continue;
		}
		err = wire_receive_reply(ready[0].fd, &watch->decoder, &state, error);
		has_all = !err && strcmp(state, WIRE_LAST) == 0;
		free(state);
		if (!err && !has_all && refreshes && clock_ns(CLOCK_MONOTONIC) >= due_ns) {
			err = refresh(watch, error);
			due_ns = clock_ns(CLOCK_MONOTONIC) + REFRESH_NS * 9 / 10;
		}
	}
	return err;
}

int watch_process(struct report_arguments *arguments, struct error *error)
{
	struct watch watch = { .arguments = arguments,
			       .is_in_place = isatty(STDOUT_FILENO) && !arguments->table.json };
	int interrupts = cli_take_interrupts();
	int err = begin(&watch, error) ?: follow(&watch, interrupts, error);
	bool was_cut_off = err == -ECONNRESET;

	if (!err || was_cut_off)
		err = show(&watch, error);
	if (was_cut_off)
		cli_say("process %d has ended, or called exec", arguments->pid);
	target_close(&watch.target);
	batch_decoder_clear(&watch.decoder);
	bundle_clear(&watch.bundle);
	return err;
}
