#include "os/thread.h"

#include "os/clock.h"

#include <errno.h>
#include <signal.h>

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t blocked;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_attr_init(&attributes);

	int err = pthread_attr_setsigmask_np(&attributes, &blocked);

	if (!err)
		err = pthread_create(thread, &attributes, run, argument);
	if (!err)
		pthread_setname_np(*thread, name);
	pthread_attr_destroy(&attributes);
	return -err;
}

bool thread_wait(sem_t *signal, uint64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);

	while (sem_clockwait(signal, CLOCK_MONOTONIC, &deadline) != 0)
		if (errno != EINTR)
			return false;
	return true;
}

bool thread_join_by(pthread_t thread, uint64_t deadline_ns)
{
	struct timespec deadline = clock_timespec(deadline_ns);

	if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
		return true;
	pthread_detach(thread);
	return false;
}
