/* Lives in one place until SIGTERM, and says whether anything odd happened there.
 * usage: unsuspecting PLACE [LIBRARY] */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t is_over;
static const char *library;
static double longest_gap;

static void expect(int holds, const char *what)
{
	if (!holds) {
		printf("wrong: %s, errno %d\n", what, errno);
		exit(1);
	}
}

static double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void note_gap(void)
{
	static double last;
	double now = seconds_on(CLOCK_MONOTONIC);

	if (last > 0 && now - last > longest_gap)
		longest_gap = now - last;
	last = now;
}

static void in_malloc(void)
{
	static unsigned char *blocks[256];

	for (size_t i = 0; i < 256; i++) {
		expect(!blocks[i] || *blocks[i] == i, "a block");
		free(blocks[i]);
		blocks[i] = malloc(1 + i * i % 5000);
		*blocks[i] = (unsigned char)i;
	}
}

static void in_dlopen(void)
{
	void *handle = dlopen(library, RTLD_NOW);

	expect(handle != NULL, "dlopen");
	dlclose(handle);
}

/* The same sums, again and again, in every kind of register. */
static void in_registers(void)
{
	typedef double vector __attribute__((vector_size(32)));
	static volatile double one = 1;
	vector a = { one, 2, 3, 4 }, b = a, c = a, d = a;
	uint64_t x = (uint64_t)one, y = x, z = x;
	static double first;

	*(volatile int *)&errno = EDOM;
	for (int i = 0; i < 20000; i++) {
		a += b / 7, b -= c / 5, c += d / 9 - a / 3, d = d / 2 + 1;
		a /= 2, b /= 2, c /= 2;
		a += 1, c += (double)(x % 3);
		x = x * 3 + y, y = y * 5 + z, z += x >> 7;
		one = 1;
	}

	double sum = a[0] + b[1] + c[2] + d[3] + a[3] + (double)((x ^ y ^ z) % 1000003);

	first = first ?: sum;
	expect(sum == first && *(volatile int *)&errno == EDOM, "a register");
}

static void expect_woken(long result, const char *what)
{
	expect(result < 0 && errno == EINTR && is_over, what);
}

static void in_epoll(void)
{
	expect_woken(epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1), "epoll_wait");
}

static void in_short_epolls(void)
{
	static int fd;

	fd = fd ?: epoll_create1(0);
	expect(epoll_wait(fd, &(struct epoll_event){ 0 }, 1, 1) == 0 || is_over, "epoll_wait");
}

static void in_nanosleep(void)
{
	expect_woken(nanosleep(&(struct timespec){ .tv_sec = 1000 }, NULL), "nanosleep");
}

static void in_poll(void)
{
	expect_woken(poll(NULL, 0, 1000000), "poll");
}

static void in_recv(void)
{
	int ends[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 1000 },
		   sizeof(struct timeval));
	expect_woken(recv(ends[0], ends, 1, 0), "recv");
}

static void in_sigsuspend(void)
{
	sigset_t term, none, after;

	sigemptyset(&none);
	term = none;
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, NULL);
	expect_woken(sigsuspend(&none), "sigsuspend");
	sigprocmask(SIG_BLOCK, NULL, &after);
	expect(sigismember(&after, SIGTERM) && !sigismember(&after, SIGUSR1), "the mask");
}

static void in_long_writes(void)
{
	static char bytes[1 << 20];
	static int ends[2];

	if (!ends[1] && pipe(ends) == 0 && fork() == 0) {
		close(ends[1]);
		while (read(ends[0], bytes, 16384) > 0)
			usleep(100);
		_exit(0);
	}
	expect(write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes) || is_over, "write");
}

static void in_forks(void)
{
	int status;
	pid_t child = fork(), ended;

	if (child == 0) {
		/* One that hangs would outlive its parent, unnoticed. */
		alarm(20);
		in_dlopen();
		_exit(0);
	}
	do
		ended = waitpid(child, &status, 0);
	while (ended < 0 && errno == EINTR && is_over);
	expect(ended == child && status == 0, "a child");
}

static int stay(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)info, (void)size, (void)unused;
	while (!is_over)
		usleep(1000);
	return 1;
}

static void in_loader_callback(void)
{
	dl_iterate_phdr(stay, NULL);
}

static void stay_in_handler(int signo)
{
	stay(NULL, (size_t)signo, NULL);
}

static void in_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = stay_in_handler }, NULL);
	raise(SIGUSR1);
}

/* Too small for the kernel's frame and a profiler's handler. */
static void with_tiny_alternate_stack(void)
{
	static char stack[2048 + 512];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	while (!is_over)
		in_registers();
}

static void end(int signo)
{
	is_over = signo;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*live)(void);
	} places[] = {
		{ "malloc", in_malloc },
		{ "dlopen", in_dlopen },
		{ "registers", in_registers },
		{ "epoll", in_epoll },
		{ "short-epolls", in_short_epolls },
		{ "nanosleep", in_nanosleep },
		{ "poll", in_poll },
		{ "recv", in_recv },
		{ "sigsuspend", in_sigsuspend },
		{ "writes", in_long_writes },
		{ "forks", in_forks },
		{ "loader-callback", in_loader_callback },
		{ "handler", in_handler },
		{ "alternate-stack", with_tiny_alternate_stack },
	};
	size_t place = 0;

	while (strcmp(places[place].name, argv[1]) != 0)
		place++;
	library = argv[argc - 1];
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = end }, NULL);
	puts("ready");
	fflush(stdout);
	while (!is_over) {
		places[place].live();
		note_gap();
	}
	printf("fine %.6f\n", longest_gap);
	return 0;
}
