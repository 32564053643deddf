#include "platform/os/thread_word.h"

#include <sched.h>

/* Not pthread_once, whose first call ends in a futex wake. */
static bool await_key(struct thread_word *word, void (*on_exit)(void *))
{
	int absent = THREAD_WORD_ABSENT;

	if (atomic_compare_exchange_strong(&word->state, &absent, THREAD_WORD_COMING))
		word->state = pthread_key_create(&word->key, on_exit) == 0 ? THREAD_WORD_READY
									   : THREAD_WORD_REFUSED;
	while (word->state == THREAD_WORD_COMING)
		sched_yield();
	return word->state == THREAD_WORD_READY;
}

bool thread_word_set(struct thread_word *word, void *value, void (*on_exit)(void *value))
{
	if (!await_key(word, on_exit))
		return false;
	/* Twice: a handler's read in the middle of a thread's first write may erase the value. */
	pthread_setspecific(word->key, value);
	return pthread_setspecific(word->key, value) == 0;
}
