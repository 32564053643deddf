/* command_fuzz.c - what the command reads besides profiles: its arguments, one on each line, and a
 * process's files in /proc and its seccomp filter. */
#include "cli/attach/filter.h"
#include "cli/cli.h"
#include "cli/process_arguments.h"
#include "cli/report/arguments.h"
#include "platform/base/array.h"

#include <assert.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_WORDS = 32
};

static jmp_buf *after_exit;
static char folder[] = "/dev/shm/sigwalk-fuzz-XXXXXX";
static const char *const subfolders[] = { "root", "root/proc", "root/proc/7" };
static const char *const files[] = { "status", "stat", "root/proc/7/stat" };
static int directory = -1;

/* The linker's --wrap=exit gives these their names. */
_Noreturn void real_exit(int status) __asm__("__real_exit");
_Noreturn void caught_exit(int status) __asm__("__wrap_exit");

void caught_exit(int status)
{
	if (after_exit)
		longjmp(*after_exit, 1);
	real_exit(status);
}

void cli_say(const char *format, ...)
{
	(void)format;
}

static void read_as_report(enum report_command command, char **words)
{
	static struct report_arguments arguments;
	char *argv[MAX_WORDS + 1];
	jmp_buf refused;

	memcpy(argv, words, sizeof(argv));
	after_exit = &refused;
	if (!setjmp(refused)) {
		report_arguments_read(command, argv, &arguments);
		assert((arguments.path_count > 0 || arguments.pid) && arguments.table.rows > 0);
		assert(command != REPORT_CONVERT || arguments.choice.output);
	}
	after_exit = NULL;
	report_arguments_clear(&arguments);
}

static void read_as_profiling(const struct syntax *syntax, char **words)
{
	static struct arguments arguments;
	char *argv[MAX_WORDS + 1];
	jmp_buf refused;

	memcpy(argv, words, sizeof(argv));
	after_exit = &refused;
	if (!setjmp(refused)) {
		process_arguments_read(syntax, argv, &arguments);
		assert((arguments.pid > 0) != (arguments.command != NULL));
	}
	after_exit = NULL;
}

static void read_as_arguments(char *text)
{
	struct syntax syntax = { "", "", ~0U, process_rows, ~0U, OPERANDS_COMMAND };
	char *words[MAX_WORDS + 1] = { "command" };

	/* Each is a block of its own, so that a read past its end is seen. */
	for (size_t i = 1; i < MAX_WORDS && text; i++)
		words[i] = strdup(strsep(&text, "\n"));
	read_as_report(REPORT_TOP, words);
	read_as_report(REPORT_CONVERT, words);
	read_as_report(REPORT_DIFF, words);
	read_as_profiling(&syntax, words);
	syntax.groups = OPTIONS_OUTPUT;
	syntax.operands = OPERANDS_ANYWHERE;
	read_as_profiling(&syntax, words);
	for (size_t i = 1; words[i]; i++)
		free(words[i]);
}

static void put_file(const char *name, const char *text)
{
	int fd = openat(directory, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert(fd >= 0 && dprintf(fd, "%s", text) >= 0 && close(fd) == 0);
}

static void read_as_process(const char *text)
{
	struct process process = { .directory = directory };
	char *maps, path[PATH_MAX], maps_path[sizeof(folder) + 8];
	struct error error;

	for (size_t i = 0; i < ARRAY_COUNT(files); i++)
		put_file(files[i], text);
	/* A process chooses only the name in such a line, and the kernel escapes its newlines. */
	assert(asprintf(&maps, "1000-2000 r-xp 00000000 08:01 7 %.*s\n", (int)strcspn(text, "\n"),
			text) > 0);
	put_file("maps", maps);
	snprintf(maps_path, sizeof(maps_path), "%s/maps", folder);

	process_refresh(&process, &error);
	assert(process_search_inner_pid(&process) % 7 == 0);
	assert(process_maps(&process, "/", path, sizeof(path)) == (strchr(maps, '/') != NULL));
	proc_find_mapping_in(maps_path, 0x1000, path, &(struct proc_path){ 0 });
	assert(proc_parse_mapping(maps).inode == 7);
	free(maps);
}

/* Runs the instructions that real filters use, as the kernel does. Any other ends the run. */
static bool is_killed(const struct sock_filter *program, size_t count, struct seccomp_data call)
{
	uint32_t value = 0;

	for (size_t i = 0; i < count; i++) {
		const struct sock_filter *at = &program[i];

		switch (at->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (at->k % sizeof(value) || at->k >= sizeof(call))
				return false;
			memcpy(&value, (char *)&call + at->k, sizeof(value));
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			value &= at->k;
			break;
		case BPF_JMP | BPF_JA:
			i += at->k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
			i += value == at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JGT | BPF_K:
			i += value > at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JGE | BPF_K:
			i += value >= at->k ? at->jt : at->jf;
			break;
		case BPF_JMP | BPF_JSET | BPF_K:
			i += value & at->k ? at->jt : at->jf;
			break;
		case BPF_RET | BPF_K:
			value = at->k & SECCOMP_RET_ACTION_FULL;
			return value == SECCOMP_RET_KILL_PROCESS ||
			       value == SECCOMP_RET_KILL_THREAD || value == SECCOMP_RET_TRAP;
		default:
			return false;
		}
	}
	return false;
}

static void read_as_filter(const uint8_t *bytes, size_t size)
{
	static struct sock_filter program[BPF_MAXINSNS];
	size_t count = MIN(size / sizeof(*program), BPF_MAXINSNS);
	struct seccomp_data call = { 0 };

	memcpy(program, bytes, count * sizeof(*program));
	memcpy(&call, bytes, MIN(size, sizeof(call)));
	call.arch = TRACED_AUDIT_ARCH;
	for (call.nr = 0; call.nr < 4; call.nr++)
		assert(filter_may_kill(program, count, call.nr) ||
		       !is_killed(program, count, call));
}

static void remove_folder(void)
{
	unlinkat(directory, "maps", 0);
	for (size_t i = 0; i < ARRAY_COUNT(files); i++)
		unlinkat(directory, files[i], 0);
	for (size_t i = ARRAY_COUNT(subfolders); i-- > 0;)
		unlinkat(directory, subfolders[i], AT_REMOVEDIR);
	rmdir(folder);
}

static void set_up(void)
{
	assert(mkdtemp(folder) && atexit(remove_folder) == 0);
	directory = open(folder, O_PATH);
	for (size_t i = 0; i < ARRAY_COUNT(subfolders); i++)
		assert(mkdirat(directory, subfolders[i], 0700) == 0);
	/* The help goes to stdout. */
	assert(freopen("/dev/null", "w", stdout));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char *text = strndup((const char *)bytes, size);

	if (directory < 0)
		set_up();
	read_as_filter(bytes, size);
	read_as_process(text);
	read_as_arguments(text);
	free(text);
	return 0;
}
