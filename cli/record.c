#include "cli/cli.h"
#include "cli/launch.h"
#include "cli/process_arguments.h"
#include "cli/summary.h"
#include "cli/target.h"
#include "control/options/pattern.h"
#include "control/options/units.h"
#include "platform/os/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

/* A process closes its sockets a moment before it has ended. */
#define END_TIMEOUT (2 * SECOND)

static const struct syntax syntax = {
	.about = "Usage: sigwalk record [OPTION]... -- COMMAND [ARGUMENT]...\n"
		 "       sigwalk record [OPTION]... [-p] PID\n\n"
		 "Profiles a command and its children, or a running process, into a file:\n"
		 "sigwalk-PID.pb.gz unless you name one. Ctrl-C ends a recording early.",
	.examples = "  sigwalk record -o cpu.html -- java -jar app.jar\n"
		    "  sigwalk record -e cpu+alloc -i 1ms -o %e.pb.gz -- ./start.sh\n"
		    "  sigwalk record --merge -o build.html -- make -j8\n"
		    "  sigwalk record -p 1234 -d 30s -o cpu.pb.gz\n",
	.groups = OPTIONS_OUTPUT | OPTIONS_SAMPLING | OPTIONS_CONTINUOUS | OPTIONS_PROCESS,
	.own = process_rows,
	.own_groups = TAKES_PID | RECORDS | WRITES,
	.operands = OPERANDS_COMMAND,
};

/* Until the process sends its last, as it does once we close our half. */
static int receive_rows(int socket, int interrupts, struct batch_decoder *decoder,
			struct error *error)
{
	struct pollfd ready[] = { { .fd = socket, .events = POLLIN },
				  { .fd = interrupts, .events = POLLIN } };
	struct signalfd_siginfo info;
	bool is_ending = false, has_all = false;
	int err = 0;

	while (!err && !has_all) {
		if (poll(ready, 2, -1) < 0)
			continue;
		if (ready[0].revents) {
			char *state = NULL;

			err = wire_receive_reply(socket, decoder, &state, error);
			has_all = !err && strcmp(state, WIRE_LAST) == 0;
			free(state);
		} else if (read(interrupts, &info, sizeof(info)) > 0 && !is_ending) {
			shutdown(ready[0].fd, SHUT_WR);
			is_ending = true;
		} else if (poll(ready, 1, 2000) == 0) {
			return error_set(error, EINTR, "the process does not answer");
		}
	}
	return err;
}

/* A process that is killed has no more to send. One that runs on has left the recording short. */
static int explain_broken_connection(struct process *process, struct error *error)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + END_TIMEOUT;
	pid_t pid = process->pid;
	bool runs_on;

	while ((runs_on = !process_refresh(process, error)) &&
	       clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		usleep(10000);
	if (runs_on)
		return error_set(
			error, ECONNRESET,
			"the connection to process %d broke, as at an exec: the profile ends there",
			pid);
	cli_say("process %d ended abruptly, so the profile lacks its last moments", pid);
	return 0;
}

static int record_running(struct target *target, const struct arguments *arguments,
			  struct error *error)
{
	const struct options *options = &arguments->options;
	pid_t pid = target->process.pid;
	struct bundle_target file = { options->out, pid, .threads = options->threads };
	struct batch_decoder decoder = { 0 };
	struct bundle bundle;
	int interrupts = cli_take_interrupts();
	int err = target_begin(target, WIRE_RECORD, options, NULL, error);

	if (err)
		return err;
	if (options->duration_ns)
		cli_say("recording process %d for %s; Ctrl-C ends it early", pid,
			units_format_time(options->duration_ns).text);
	else
		cli_say("recording process %d until Ctrl-C", pid);
	err = receive_rows(target->socket, interrupts, &decoder, error);
	if (err == -ECONNRESET)
		err = explain_broken_connection(&target->process, error);
	builder_take(&decoder.builder, &bundle, &(struct error){ "" });
	batch_decoder_clear(&decoder);
	if (!bundle_events(&bundle))
		return err
			       ?: error_set(error, ESRCH,
					    "process %d ended before its first samples", pid);
	if (!options->sampling.keeps_times)
		bundle_forget_times(&bundle);
	if (arguments->style.adds_lines)
		lines_add_from_process(pid, &bundle);
	/* What came before a failure is still worth having. */
	err = summary_save(&bundle, &file, "", error) ?: err;
	bundle_clear(&bundle);
	return err;
}

static int check(struct arguments *arguments, struct error *error)
{
	struct options *options = &arguments->options;

	if (arguments->pid && options_are_continuous(options))
		return error_set(
			error, EINVAL,
			"dir, listen and push outlast this command: use 'sigwalk start -p'");
	if (arguments->pid && (*options->log || !options->has_control))
		return error_set(error, EINVAL,
				 "log and control outlast this command: use 'sigwalk start -p'");
	options_default_out(options);
	if (arguments->style.merges && (arguments->pid || !*options->out))
		return error_set(error, EINVAL,
				 "merge makes one file of a command's processes: it needs -- "
				 "COMMAND, and -o beside dir, listen or push");

	int err = options_finish(options, error);

	if (err || !*options->out)
		return err;
	return pattern_check_writable(options->out, arguments->pid ?: getpid(),
				      options->sampling.events, error);
}

int command_record(char **argv)
{
	struct arguments arguments;
	struct target target;
	struct error error;

	process_arguments_read(&syntax, argv, &arguments);
	if (cli_status(check(&arguments, &error), &error))
		return EXIT_USAGE;
	if (arguments.command)
		return launch(arguments.command, &arguments.options, arguments.style);

	int err = target_open(&target, arguments.pid, &error)
			  ?: record_running(&target, &arguments, &error);

	target_close(&target);
	return cli_status(err, &error);
}
