#include "platform/os/interpose.h"

#include "platform/os/bindings.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/loader_lock.h"
#include "platform/os/log.h"
#include "platform/os/thread.h"

#include <unistd.h>

#define TIMEOUT (200 * MILLISECOND)
#define POLL_NS (100 * MICROSECOND)

struct change {
	struct interposition *interposition;
	bool on;
};

struct lookup {
	struct interposition *interposition;
	bool *has_passed_libc;
};

/* What comes after the C library may be unloaded, or private to whoever loaded it. */
static void look_up_in(const struct loaded_image *object, const void *context)
{
	const struct lookup *lookup = context;
	struct interposition *interposition = lookup->interposition;
	struct interposed *first = interposition->functions;

	if (*lookup->has_passed_libc && !bindings_holds(object, libc_threads_address()))
		return;
	*lookup->has_passed_libc |= bindings_holds(object, libc_address());
	for (struct interposed *each = first; each < first + interposition->count; each++)
		if (!each->original && (each == first || !interposition->needs_one_object ||
					bindings_holds(object, first->original)))
			each->original = bindings_function(object, each->name, &each->size);
}

static void change_definition(const struct interposed *function, bool on)
{
	struct loaded_image object = objects_image_holding(function->original);

	bindings_redefine(&object, function->name, on ? function->original : function->replacement,
			  on ? function->replacement : function->original);
}

/* By address, so that other names of the same function come too. */
static void change_slot(const struct loaded_image *object, const char *name, void **slot,
			const void *context)
{
	const struct change *change = context;
	const struct interposition *interposition = change->interposition;

	(void)name;
	for (size_t i = 0; i < interposition->count; i++) {
		const struct interposed *each = &interposition->functions[i];

		if (each->original && each->replacement &&
		    *slot == (change->on ? each->original : each->replacement))
			bindings_overwrite(
				object, slot,
				(uintptr_t)(change->on ? each->replacement : each->original));
	}
}

static void change_object(const struct loaded_image *object, const void *change)
{
	if (!bindings_holds(object, change_object))
		bindings_list(object, true, change_slot, change);
}

static void apply(void *argument)
{
	struct interposition *interposition = argument;
	struct change change = { interposition, interposition->is_wanted };

	if (!interposition->functions->original)
		objects_list_images(look_up_in,
				    &(struct lookup){ interposition, &(bool){ false } });
	for (size_t i = 0; i < interposition->count; i++)
		if (interposition->functions[i].original && interposition->functions[i].replacement)
			change_definition(&interposition->functions[i], change.on);
	objects_list_images(change_object, &change);
	interposition->is_in_place = change.on;
}

static void *work(void *argument)
{
	struct interposition *interposition = argument;
	/* By the process's id, so that the child of a fork finds it free. */
	static _Atomic pid_t is_busy_in;

	thread_set_background();
	while (atomic_exchange(&is_busy_in, getpid()) == getpid())
		thread_sleep(MILLISECOND);
	if (!loader_lock_run(apply, interposition))
		log_line("cannot switch the hooks of %s: the loader does not find this library",
			 interposition->functions->name);
	is_busy_in = 0;
	return NULL;
}

void interpose_switch(struct interposition *interposition, bool on)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;

	/* In the child of a fork, what the parent had begun is left half done. */
	if (atomic_exchange(&interposition->is_wanted, on) == on &&
	    (interposition->is_in_place == on || interposition->asked_in == getpid()))
		return;
	interposition->asked_in = getpid();
	if (thread_start(NULL, "sigwalk-hook", work, interposition) != 0) {
		log_line("cannot start a thread to switch the hooks of %s",
			 interposition->functions->name);
		return;
	}
	while (on && !interposition->is_in_place && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		thread_sleep(POLL_NS);
}

bool interpose_is_in_program(const char *name)
{
	struct loaded_image program = objects_image_holding((const void *)objects_program().start);

	return bindings_find(&program, name, NULL);
}
