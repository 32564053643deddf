/* thread_word.h - a word for each thread that a signal handler may read.
 *
 * Thread-local storage will not do: the general model may enter the loader and allocate, and not
 * every C library can dlopen the initial-exec one. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
	THREAD_WORD_ABSENT,
	THREAD_WORD_COMING,
	THREAD_WORD_READY,
	THREAD_WORD_REFUSED,
};

/* A zeroed one is NULL for every thread. */
struct thread_word {
	atomic_int state;
	pthread_key_t key;
};

/* Context: signal. */
static inline void *thread_word_get(const struct thread_word *word)
{
	return word->state == THREAD_WORD_READY ? pthread_getspecific(word->key) : NULL;
}

/* Context: thread. `on_exit` may be NULL, and is the same at every call. False if out of room. */
bool thread_word_set(struct thread_word *word, void *value, void (*on_exit)(void *value));
