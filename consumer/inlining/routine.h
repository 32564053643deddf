/* routine.h - which inlined method a call of one of the VM's routines is in, by the bytecodes.
 *
 * C2 often loses the position of such a call. But it stands for a call of an intrinsic with a like
 * name, such as System.arraycopy, which must lie between the landmarks around it.
 * Context: the consumer. */
#pragma once

#include "consumer/inlining/landmarks.h"

enum {
	ROUTINE_NAME_SIZE = 64,
	/* MaxInlineLevel, from JDK 14. */
	ROUTINE_MOST_CALLS = 15,
};

/* Frames below a scope's, outermost first. The first takes the place of that scope's innermost. */
struct routine_calls {
	uint32_t scope;
	unsigned count;
	struct routine_frame {
		uintptr_t method;
		int bci;
	} frames[ROUTINE_MOST_CALLS];
};

struct routine_search {
	struct routine_calls found; /* the last, if there is any */
	unsigned count;		    /* of those that differ in more than their lines */
	bool is_partial;	    /* some calls could not be followed */
};

/* Empty unless the instruction calls a routine that has a name. */
void routine_name(const struct landmarks *landmarks, const struct instruction *call,
		  char name[ROUTINE_NAME_SIZE]);

/* Whether the scope's innermost method itself calls such an intrinsic, anywhere. */
bool routine_is_called_in(const struct scopes *scopes, uint32_t scope, const char *name);

/* Looks between each landmark before and each one after. */
struct routine_search routine_search(const struct scopes *scopes, const struct nearest sides[2],
				     const char *name);
