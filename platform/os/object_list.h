/* object_list.h - what objects.c and objects.sig.c share. */
#pragma once

#include "platform/os/objects.h"

/* As glibc's from 2.35, which has one for each dlmopen namespace. Others end before `next`. */
struct loader_namespace {
	struct r_debug debug;
	const struct loader_namespace *next; /* from version 2 */
};

/* Constant once constructors have begun to run. */
extern struct object_list {
	const struct loader_namespace *first; /* NULL if the list cannot be read */
	/* The private part of an entry holds its start here, and next either its end or its size.
	 */
	size_t start_at;
	bool has_size;
	/* Where pages vary in size, musl has zero for its own. */
	size_t loader_size;
} object_list;

/* Context: signal. `entry` is the address of a link_map. Empty if that cannot be read. */
struct loaded_object object_list_read(struct guard *guard, uintptr_t entry);
