/* status.c - status and list: what is being profiled, and what could be. */
#include "cli/attach/jvm.h"
#include "cli/cli.h"
#include "cli/process_arguments.h"
#include "cli/target.h"
#include "platform/base/array.h"
#include "platform/base/text.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORDINGS_START ", \"recording_list\": ["

enum {
	MAX_SHOWN = 512
};

static const struct syntax status_syntax = {
	.about = "Usage: sigwalk status -p PID [--json]\n\n"
		 "Shows what a process is sampling, and its recordings with their ids, newest "
		 "first.\n"
		 "The counters run from its start.",
	.examples = "  sigwalk status -p 1234\n"
		    "  sigwalk status -p 1234 --json | jq .lost\n",
	.own = process_rows,
	.own_groups = TAKES_PID | TAKES_JSON,
};

static const struct syntax list_syntax = {
	.about = "Usage: sigwalk list\n\n"
		 "Lists your JVMs, and other processes that have sigwalk loaded. Any other\n"
		 "dynamically linked process can be attached to as well.",
	.examples = "  sigwalk list\n",
};

static void print_field(const char *name, const char *value, bool json)
{
	if (!json) {
		text_print(stdout, name);
		printf("%*s", strlen(name) < 22 ? 22 - (int)strlen(name) : 1, "");
		text_print(stdout, value);
		putchar('\n');
		return;
	}
	fputs(", ", stdout);
	text_print_json(stdout, name);
	fputs(": ", stdout);
	if (*value && !value[strspn(value, "0123456789")])
		fputs(value, stdout);
	else
		text_print_json(stdout, value);
}

/* From "ID STATE EVENTS OUTPUTS". */
static void print_json_recording(char *line, bool is_first)
{
	static const char *const names[] = { "state", "events" };

	printf("%s{\"id\": %lu", is_first ? "" : ", ", strtoul(strsep(&line, " "), NULL, 10));
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		print_field(names[i], strsep(&line, " ") ?: "", true);
	print_field("outputs", line ?: "", true);
	putchar('}');
}

/* The recordings come last. */
static void print_lines(char *text, bool json)
{
	size_t recordings = 0;

	while (text) {
		char *value = strsep(&text, "\n");
		const char *name = strsep(&value, " ");

		if (value && json && strcmp(name, "recording") == 0) {
			fputs(recordings ? "" : RECORDINGS_START, stdout);
			print_json_recording(value, recordings++ == 0);
		} else if (value) {
			print_field(name, value, json);
		}
	}
	if (json)
		printf("%s]}\n", recordings ? "" : RECORDINGS_START);
}

static int print_status(struct target *target, bool json, struct error *error)
{
	char *answer;
	int err = target_ask(target, WIRE_STATUS, "", NULL, &answer, error);

	if (err)
		return err;

	char text[3 * WIRE_MAX_TEXT + 1];

	text[text_repair(text, answer, strlen(answer))] = '\0';
	if (target_check_status(target->process.pid, answer, error))
		cli_say("%s", error->text);
	free(answer);
	printf(json ? "{\"pid\": %d" : "pid                   %d\n", target->process.pid);
	print_lines(text, json);
	return 0;
}

int command_status(char **argv)
{
	struct arguments arguments;
	struct target target;
	struct error error;

	process_arguments_read(&status_syntax, argv, &arguments);

	int err = target_open(&target, arguments.pid, &error)
			  ?: print_status(&target, arguments.json, &error);

	target_close(&target);
	return cli_status(err, &error);
}

static void print_command_line(const struct process *process)
{
	char words[MAX_SHOWN], text[3 * MAX_SHOWN + 1];
	FILE *file = process_file(process, "cmdline");
	size_t size = file ? fread(words, 1, sizeof(words), file) : 0;

	if (file)
		fclose(file);
	while (size > 0 && !words[size - 1])
		size--;
	for (size_t i = 0; i < size; i++)
		words[i] = words[i] ?: ' ';
	text[text_repair(text, words, size)] = '\0';
	text_print(stdout, text);
}

/* From /proc alone: a listing disturbs nobody. */
static void list_process(const struct process *process)
{
	if (getuid() != 0 && getuid() != process->uid)
		return;

	bool is_jvm = process_maps(process, JVM_LIBRARY, NULL, 0) > 0;
	bool is_loaded = process_maps(process, "/libsigwalk.so", NULL, 0) > 0;

	if (!is_jvm && !is_loaded)
		return;

	const struct passwd *user = getpwuid(process->uid);

	printf("%-8d ", process->pid);
	if (user)
		printf("%-10s ", user->pw_name);
	else
		printf("%-10u ", process->uid);
	printf("%-7s %-8s ", is_jvm ? "jvm" : "native", is_loaded ? "loaded" : "-");
	print_command_line(process);
	putchar('\n');
}

static void list_if_there(long pid, void *unused)
{
	struct process process;
	struct error error;

	(void)unused;
	if (pid != getpid() && !process_open(&process, (pid_t)pid, &error)) {
		list_process(&process);
		process_close(&process);
	}
}

int command_list(char **argv)
{
	struct arguments arguments;
	struct error error;

	process_arguments_read(&list_syntax, argv, &arguments);
	puts("PID      USER       KIND    SIGWALK  COMMAND");

	int err = process_list(list_if_there, NULL);

	return cli_status(
		err ? error_set(&error, -err, "cannot list the processes: %s", strerror(-err)) : 0,
		&error);
}
