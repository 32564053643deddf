#include "base/thread.h"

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
