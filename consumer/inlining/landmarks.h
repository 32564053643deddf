/* landmarks.h - the places in a compiled method whose scope is known, and the nearest of them on
 * every path to or from an instruction. Context: the consumer. */
#pragma once

#include "consumer/inlining/listing.h"
#include "consumer/inlining/scopes.h"

enum landmark_kind {
	LANDMARK_NONE,
	LANDMARK_PC_DESC,   /* the compiler's word for an ordinary instruction */
	LANDMARK_GUARD,	    /* a branch to a trap or a slow path, whose safepoint is exact */
	LANDMARK_SAFEPOINT, /* exact: the VM itself depends on it */
};

struct landmark {
	enum landmark_kind kind;
	uint32_t scope;
};

/* Zeroed, it is ready for its scopes and a listing_read. Its memory is used again. */
struct landmarks {
	struct scopes scopes;
	struct listing listing;
	struct instruction **pending;
	size_t pending_capacity;
};

enum {
	LANDMARKS_MOST = 12
};

struct nearest {
	unsigned count;
	bool is_partial; /* there are more */
	uint32_t scopes[LANDMARKS_MOST];
};

struct landmark landmarks_at(struct landmarks *landmarks, struct instruction *at);

/* Where the slow path of a guard comes back, or NULL. */
struct instruction *landmarks_rejoin(struct landmarks *landmarks, const struct instruction *guard);

/* The method's entry and its returns count, as scope zero. Each once for a listing. */
struct nearest landmarks_before(struct landmarks *landmarks, struct instruction *at);
struct nearest landmarks_after(struct landmarks *landmarks, struct instruction *at);
