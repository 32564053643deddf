// Spends its time in a signal handler of its own, on an alternate stack.
// Truth: on_signal runs only beneath provoke.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void on_signal(int signo)
{
	for (volatile int i = signo; i < 1000000; i++)
		;
}

__attribute__((noinline)) static void provoke(double seconds)
{
	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		raise(SIGUSR1);
}

int main(int argc, char **argv)
{
	static char stack[1 << 17];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	provoke(argc > 1 ? atof(argv[1]) : 1);
	puts("ok");
	return 0;
}
