/* keeper.h - what runtime.c and keeper.c share. */
#pragma once

#include "platform/os/runtime.h"

static inline void tasks_push(struct task *_Atomic *list, struct task *task)
{
	task->next = *list;
	while (!atomic_compare_exchange_weak(list, &task->next, task))
		;
}

/* A program whose main calls pthread_exit ends with its last thread, which ours would put off. */
bool runtime_has_outlived_host(void);

/* Context: any thread but the keeper. */
void keeper_stop(struct keeper *keeper);
