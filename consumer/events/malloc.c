/* malloc.c - the malloc event: native memory that was allocated, and that is still in use. */
#include "consumer/events/blocks.h"
#include "consumer/events/live.h"
#include "consumer/events/malloc_hooks.h"
#include "consumer/events/mappings.h"
#include "consumer/events/sources.h"
#include "platform/os/interpose.h"
#include "platform/os/libc.h"
#include "platform/os/log.h"
#include "platform/os/runtime.h"

#include <errno.h>

enum {
	ROUNDS_TO_HOOK = 3
};

struct malloc_state {
	struct live live; /* first, for its hooks */
	unsigned rounds_with_unseen_namespace;
};

static bool weigh(uint32_t ticket, struct weight *in_use)
{
	return (ticket % MALLOC_SLOTS < BLOCKS_SLOTS ? blocks_weigh : mappings_weigh)(ticket,
										      in_use);
}

static int configure(struct track *track, const struct sampling *config, struct error *error)
{
	struct live *live = track->state;

	if (interpose_is_in_program("malloc"))
		return error_set(
			error, ENOTSUP,
			"the event malloc cannot see an allocator that is part of %s: link "
			"it as a shared library",
			libc_program_name());
	if (!live->weigh && !blocks_start())
		return error_set(error, ENOMEM, "out of memory for the event malloc");
	if (!live->weigh)
		mappings_forget_all();
	live->slots = MALLOC_SLOTS;
	live->weigh = weigh;
	return runtime_explain(malloc_hooks_set_interval(config->interval[EVENT_MALLOC]),
			       "the event malloc", error);
}

static void keep_hooks(bool is_in_main)
{
	if (!interpose_is_in_program("malloc"))
		malloc_hooks_keep(is_in_main);
}

static void follow_namespaces(struct track *track)
{
	struct malloc_state *state = track->state;

	if (state->rounds_with_unseen_namespace < ROUNDS_TO_HOOK &&
	    malloc_hooks_follow_namespaces())
		state->rounds_with_unseen_namespace = 0;
	else if (++state->rounds_with_unseen_namespace == ROUNDS_TO_HOOK)
		log_line("malloc does not see the libraries in another link namespace, as from "
			 "dlmopen");
}

static void add_levels(struct track *track)
{
	struct weight lost = blocks_weigh_lost();

	live_add_levels(track);
	if (lost.bytes > 0)
		live_add_level(track, (struct row){ 0 }, lost);
}

static void stop(struct track *track)
{
	malloc_hooks_set_interval(0);
	live_clear(track);
}

const struct source malloc_source = {
	.state_size = sizeof(struct malloc_state),
	.prepare = keep_hooks,
	.hidden_leaves = "operator new",
	.configure = configure,
	.added = live_note,
	.after_round = follow_namespaces,
	.add_levels = add_levels,
	.carry = live_carry,
	.stop = stop,
};
