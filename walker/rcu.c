#include "walker/rcu.h"

#include "base/array.h"
#include "os/clock.h"

#include <stddef.h>
#include <stdlib.h>

struct retired {
	void *object;
	void (*release)(void *);
	void (*release_head)(struct rcu_head *);
};

static struct ringbuf *readers;
static struct retired *retired;
static size_t retired_count, retired_capacity;

static void retire(struct retired item)
{
	/* Out of memory, leaking is the only safe choice. */
	if (array_reserve(retired, retired_capacity, retired_count + 1))
		retired[retired_count++] = item;
}

static void do_nothing(void)
{
}

static int read_ongoing(void)
{
	return 1;
}

static void call_after_grace(struct rcu_head *head, void (*release)(struct rcu_head *))
{
	retire((struct retired){ .object = head, .release_head = release });
}

static void synchronize(void)
{
	while (readers && !ringbuf_synchronize(readers, SECOND))
		;
}

/* The writer needs no read lock against itself, and readers already hold a claim. */
const struct rcu_flavor_struct rcu_claims_flavor = {
	.read_lock = do_nothing,
	.read_unlock = do_nothing,
	.read_ongoing = read_ongoing,
	.read_quiescent_state = do_nothing,
	.update_call_rcu = call_after_grace,
	.update_synchronize_rcu = synchronize,
	.thread_offline = do_nothing,
	.thread_online = do_nothing,
	.register_thread = do_nothing,
	.unregister_thread = do_nothing,
	.barrier = do_nothing,
};

void rcu_use_claims_of(struct ringbuf *rings)
{
	readers = rings;
}

void rcu_retire(void *object, void (*release)(void *))
{
	retire((struct retired){ .object = object, .release = release });
}

void rcu_reclaim(void (*drain)(void))
{
	/* The drain may retire more, which needs a grace period of its own. */
	size_t ripe = retired_count;

	if (ripe == 0 || (readers && !ringbuf_synchronize(readers, 20 * MILLISECOND)))
		return;
	drain();
	for (size_t i = 0; i < ripe; i++) {
		struct retired item = retired[i];

		if (item.release)
			item.release(item.object);
		else
			item.release_head(item.object);
	}
	for (size_t i = ripe; i < retired_count; i++)
		retired[i - ripe] = retired[i];
	retired_count -= ripe;
}
