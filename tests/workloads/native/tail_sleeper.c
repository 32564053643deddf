/* Sleeps in a leaf of the C library, below functions that were reached by tail calls.
 * Truth: a tenth of a second each in doze, under main, and in nap, under main. Never in snooze. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static const struct timespec tenth = { .tv_nsec = 100000000 };
static volatile long sink;

APART static void doze(void)
{
	sink += syscall(SYS_nanosleep, &tenth, NULL);
}

APART static void snooze(void)
{
	sink -= syscall(SYS_nanosleep, &tenth, NULL);
}

APART static void nap(void)
{
	sink ^= syscall(SYS_nanosleep, &tenth, NULL);
}

APART static void without_frame(void)
{
	doze();
}

APART static void with_frame(void)
{
	if (getpid() > 0)
		without_frame();
}

/* The stack cannot tell which of the two it has gone to. */
APART static void either(long choice)
{
	if (choice)
		snooze();
	else
		nap();
}

int main(void)
{
	with_frame();
	either(sink);
	return 0;
}
