/* interpose.h - puts functions of ours in front of the host's for a while, and takes them away.
 *
 * Unlike imports.h, it takes whichever definition the host's calls reach, as an allocator's. An
 * address that the host has kept may lead to a replacement for ever. Where the program compares a
 * function's address, only the calls that go through a stub are taken, so that the address stays.
 */
#pragma once

#include "platform/os/objects.h"

#include <stdatomic.h>

/* Which definition is taken. */
enum interposed_home {
	INTERPOSED_ANYWHERE,	 /* the one that calls reach */
	INTERPOSED_BESIDE_FIRST, /* only one in the object that has the table's first function */
	INTERPOSED_HIDDEN_LIBC,	 /* the C library's, if calls reach another: RTLD_DEEPBIND finds it
				  */
	INTERPOSED_NAMESPACE,	 /* plus a number from 1: the one that calls in that link namespace
				    reach */
};

enum {
	INTERPOSED_NAMESPACES = 3
};

struct interposed {
	const char *name;
	void *replacement;
	enum interposed_home home;
	void *original;	  /* NULL unless it has been found */
	size_t size;	  /* of its code */
	bool is_compared; /* the program tests pointers against its address */
};

struct interposition {
	struct interposed *functions;
	size_t count;
	atomic_bool is_wanted, is_in_place;
	bool is_for_good, is_before_main;
	_Atomic unsigned namespaces; /* those that were there at the last change */
	pid_t asked_in;
};

/* Context: the program's start. They then stay. Before main, that gives a function one address for
 * the program's life. */
void interpose_for_good(struct interposition *interposition, bool is_in_main);

/* Context: a host thread that has just called the loader. Takes in new link namespaces. */
void interpose_renew_now(struct interposition *interposition);
/* Context: a thread of ours. The same, soon. False while any has not been taken in. */
bool interpose_follow_namespaces(struct interposition *interposition);

/* Context: a thread of ours. Switching takes the loader's lock, so a libc thread does the work. If
 * the host holds that lock, the change comes after this has returned. Returns 0 or -errno. */
int interpose_switch(struct interposition *interposition, bool on);

/* The program's own calls of such a function go through no table. */
bool interpose_is_in_program(const char *name);
