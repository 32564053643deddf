/* A native program that labels its work and marks spans, through the preloaded library. argv[1]
 * names what it does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int (*set_label)(const char *key, const char *value);
static void (*clear_labels)(void);
static uint64_t (*span_begin)(const char *name, const char *trace_id);
static void (*span_end)(uint64_t span);

static void require(int holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "not true: %s\n", what);
		exit(1);
	}
}

static const char *repeated(char *text, char letter, size_t count)
{
	memset(text, letter, count);
	text[count] = '\0';
	return text;
}

/* Nearly all of its time is spent changing labels. */
static void flip(void)
{
	char short_text[101], long_text[301];

	repeated(short_text, 'a', 100);
	repeated(long_text, 'b', 300);
	while (clock() < CLOCKS_PER_SEC) {
		for (int i = 0; i < 10000; i++) {
			set_label("first", short_text);
			set_label("second", "x");
			set_label("first", long_text);
			set_label("second", NULL);
		}
	}
}

/* Any system call but exit_group then kills the process. */
static void forbid_system_calls(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
			prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
		"the filter is installed");
}

static void without_system_calls(void)
{
	forbid_system_calls();

	int err = set_label("trace_id", "1") | set_label("span_id", "2") | set_label("span_id", "");

	clear_labels();
	_exit(err != 0);
}

static void *label_and_end(void *unused)
{
	require(set_label("key", "value") == 0, "a new thread can set a label");
	return unused;
}

static void limits(void)
{
	char text[1000];
	pthread_t thread;

	require(set_label(NULL, "x") == -EINVAL && set_label("", "x") == -EINVAL,
		"a key is needed");
	require(set_label("thread", "x") == -EINVAL, "our own keys are refused");
	require(set_label("k", repeated(text, 'v', 478)) == -E2BIG, "481 bytes are too many");
	require(set_label("k", repeated(text, 'v', 477)) == 0, "480 bytes fit");
	require(set_label("l", "v") == -E2BIG, "the limit is on all labels together");
	require(set_label("k", "v") == 0 && set_label("l", "v") == 0, "a label is replaced");
	/* These threads reuse one stack, and so one bucket of the table. */
	for (int i = 0; i < 100; i++)
		require(pthread_create(&thread, NULL, label_and_end, NULL) == 0 &&
				pthread_join(thread, NULL) == 0,
			"a thread runs");
}

/* With `spans` false it only reads the clock, which on some machines is a system call. */
static void spans_without_system_calls(int spans)
{
	struct timespec now;

	forbid_system_calls();
	clock_gettime(CLOCK_MONOTONIC, &now);
	for (int i = 0; spans && i < 100000; i++) {
		uint64_t outer = span_begin("outer", "4bf92f3577b34da6a3ce929d0e0e4736");

		if (!outer || !span_begin("inner", NULL))
			_exit(1);
		span_end(outer);
	}
	_exit(0);
}

#define BURNER(name)                                                                               \
	__attribute__((noinline)) static void name(void)                                           \
	{                                                                                          \
		for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)                  \
			for (volatile int i = 0; i < 100000 + __LINE__; i++)                       \
				;                                                                  \
	}

BURNER(in_outer)
BURNER(in_inner)
BURNER(in_long_name)
BURNER(in_later)
BURNER(in_none)

static void *end_span(void *span)
{
	span_end(*(uint64_t *)span);
	return NULL;
}

/* Each function is named after the span that it runs in. */
static void spans(void)
{
	char text[1000];
	pthread_t thread;
	uint64_t outer = span_begin("outer", "Trace-1");

	in_outer();

	uint64_t forgotten = span_begin("inner", NULL);

	in_inner();
	span_end(outer);
	in_none();

	uint64_t handed_over = span_begin(repeated(text, 'n', 999), text);

	span_end(forgotten);
	span_end(outer);
	span_end(0);
	in_long_name();

	uint64_t later = span_begin("later", NULL);

	require(pthread_create(&thread, NULL, end_span, &handed_over) == 0 &&
			pthread_join(thread, NULL) == 0,
		"a thread runs");
	in_later();
	span_end(later);
	in_none();

	int depth = 0;

	outer = span_begin("deep", NULL);
	while (span_begin("deep", NULL))
		depth++;
	require(depth == 31 && !span_begin(NULL, NULL), "the room is free again, and has a limit");
	span_end(outer);
}

BURNER(in_first)
BURNER(in_traced)
BURNER(in_namesake)
BURNER(in_doubt)
BURNER(in_learned)
BURNER(in_chain)

/* As an event loop does, it ends each span while a later one goes on. */
static void overlap(const char *name, const char *trace_id, void (*work)(void))
{
	uint64_t first = span_begin("first", "trace-a");

	in_first();

	uint64_t second = span_begin(name, trace_id);

	span_end(first);
	work();
	span_end(second);
}

static void overlapping_spans(void)
{
	char name[100];
	uint64_t open[2] = { 0 };

	overlap("traced", "trace-b", in_traced);
	overlap("first", NULL, in_namesake);

	/* Only its own end shows that this one was not forgotten. */
	uint64_t outer = span_begin("outer", NULL), late = span_begin("late", NULL);

	in_inner();
	span_end(outer);
	in_doubt();
	span_end(late);
	in_none();

	/* From then on its name tells, whatever else begins. */
	outer = span_begin("outer", NULL);
	late = span_begin("late", NULL);
	span_end(outer);
	span_end(span_begin("brief", NULL));
	in_learned();
	span_end(late);

	outer = span_begin("outer", NULL);
	span_begin("forgotten", NULL);
	span_end(outer);
	in_none();

	for (size_t i = 0; i < 10000; i++) {
		uint64_t next = span_begin(repeated(name, 'c', 1 + i * 7 % 90), i % 3 == 0   ? "x"
										: i % 3 == 1 ? "y"
											     : "z");

		require(next != 0, "a chain of spans reuses its room");
		span_end(open[i % 2]);
		open[i % 2] = next;
	}
	span_end(open[0]);
	in_chain();
	span_end(open[1]);
	in_none();
}

/* Handlers land in the middle of its changes. */
static void flip_spans(void)
{
	char long_name[101];

	repeated(long_name, 'b', 100);
	while (clock() < CLOCKS_PER_SEC) {
		for (int i = 0; i < 10000; i++) {
			span_end(span_begin("a", "trace"));
			span_end(span_begin(long_name, NULL));
		}
	}
}

int main(int count, char **arguments)
{
	set_label = dlsym(RTLD_DEFAULT, "sigwalk_set_label");
	clear_labels = dlsym(RTLD_DEFAULT, "sigwalk_clear_labels");
	span_begin = dlsym(RTLD_DEFAULT, "sigwalk_span_begin");
	span_end = dlsym(RTLD_DEFAULT, "sigwalk_span_end");
	require(count == 2 && set_label && clear_labels, "there is an argument, and the library");
	if (strcmp(arguments[1], "flip") == 0)
		flip();
	else if (strcmp(arguments[1], "limits") == 0)
		limits();
	else if (strcmp(arguments[1], "spans") == 0)
		spans();
	else if (strcmp(arguments[1], "overlap") == 0)
		overlapping_spans();
	else if (strcmp(arguments[1], "flip-spans") == 0)
		flip_spans();
	else if (strcmp(arguments[1], "silent-spans") == 0 || strcmp(arguments[1], "clock") == 0)
		spans_without_system_calls(arguments[1][0] == 's');
	else
		without_system_calls();
	return 0;
}
