#include "walker/rcu.h"

#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "walker/tables.h"

#include <stddef.h>
#include <stdlib.h>

struct retired {
	void *object;
	void (*release)(void *);
	void (*release_head)(struct rcu_head *);
};

static void retire(struct retired item)
{
	struct retirement *list = &walker_tables->retirement;

	/* Out of memory, leaking is the only safe choice. */
	if (array_reserve(list->items, list->capacity, list->count + 1))
		list->items[list->count++] = item;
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
	struct ringbuf *readers = walker_tables->retirement.readers;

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

void rcu_retire(void *object, void (*release)(void *))
{
	retire((struct retired){ .object = object, .release = release });
}

void rcu_reclaim(void (*drain)(void *context), void *context)
{
	struct retirement *list = &walker_tables->retirement;
	/* The drain may retire more, which needs a grace period of its own. */
	size_t ripe = list->count;

	if (ripe == 0 || (list->readers && !ringbuf_synchronize(list->readers, 20 * MILLISECOND)))
		return;
	drain(context);
	for (size_t i = 0; i < ripe; i++) {
		struct retired item = list->items[i];

		if (item.release)
			item.release(item.object);
		else
			item.release_head(item.object);
	}
	for (size_t i = ripe; i < list->count; i++)
		list->items[i - ripe] = list->items[i];
	list->count -= ripe;
}
