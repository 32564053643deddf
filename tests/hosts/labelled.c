/* A native program that labels its work, through the preloaded library. argv[1] names what it does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int (*set_label)(const char *key, const char *value);
static void (*clear_labels)(void);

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

int main(int count, char **arguments)
{
	set_label = dlsym(RTLD_DEFAULT, "sigwalk_set_label");
	clear_labels = dlsym(RTLD_DEFAULT, "sigwalk_clear_labels");
	require(count == 2 && set_label && clear_labels, "there is an argument, and the library");
	if (strcmp(arguments[1], "flip") == 0)
		flip();
	else if (strcmp(arguments[1], "limits") == 0)
		limits();
	else
		without_system_calls();
	return 0;
}
