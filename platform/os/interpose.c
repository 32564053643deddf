#include "platform/os/interpose.h"

#include "platform/arch/compared.h"
#include "platform/os/bindings.h"
#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/loader_lock.h"
#include "platform/os/runtime.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define TIMEOUT (200 * MILLISECOND)
#define POLL_NS (100 * MICROSECOND)

#define HOOKED_NAMESPACES ((2U << INTERPOSED_NAMESPACES) - 1)

/* By the process's id, so that the child of a fork finds it free. */
static _Atomic pid_t is_busy_in;

struct change {
	struct interposition *interposition;
	bool on;
	unsigned kind; /* of the bindings */
};

struct lookup {
	struct interposition *interposition;
	bool *has_passed_libc;
};

static bool is_home_of(const struct loaded_image *object, const struct interposed *function,
		       const struct interposed *first)
{
	if (function->home >= INTERPOSED_NAMESPACE)
		return false;
	if (function->home != INTERPOSED_HIDDEN_LIBC)
		return function->home == INTERPOSED_ANYWHERE ||
		       bindings_holds(object, first->original);
	for (const struct interposed *usual = first; usual < function; usual++)
		if (strcmp(usual->name, function->name) == 0)
			return bindings_holds(object, libc_address()) &&
			       !bindings_holds(object, usual->original);
	return false;
}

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
		if (!each->original && is_home_of(object, each, first))
			each->original = bindings_function(object, each->name, &each->size);
}

struct namespace_lookup {
	struct interposed *function;
	bool *is_found;
};

/* The definition may be one that has been changed already. */
static void look_up_in_namespace(const struct loaded_image *object, const void *context)
{
	const struct namespace_lookup *lookup = context;
	struct interposed *function = lookup->function;
	void *found = *lookup->is_found
			      ? NULL
			      : bindings_function(object, function->name, &function->size);

	*lookup->is_found |= found != NULL;
	if (found && found != function->replacement)
		function->original = found;
}

/* A namespace's C library comes and goes with it. */
static void look_up_in_namespaces(struct interposition *interposition)
{
	for (size_t i = 0; i < interposition->count; i++) {
		struct interposed *each = &interposition->functions[i];
		bool is_found = false;

		if (each->home < INTERPOSED_NAMESPACE)
			continue;
		objects_list_images_of(each->home - INTERPOSED_NAMESPACE, look_up_in_namespace,
				       &(struct namespace_lookup){ each, &is_found });
		if (!is_found)
			each->original = NULL;
	}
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

		if (each->original && (!each->is_compared || change->kind == BINDINGS_CALLS) &&
		    *slot == (change->on ? each->original : each->replacement))
			bindings_overwrite(
				object, slot,
				(uintptr_t)(change->on ? each->replacement : each->original));
	}
}

static void change_object(const struct loaded_image *object, const void *context)
{
	struct change calls = *(const struct change *)context, others = calls;

	calls.kind = BINDINGS_CALLS;
	others.kind = BINDINGS_ALL & ~BINDINGS_CALLS;
	if (bindings_holds(object, change_object))
		return;
	bindings_list(object, calls.kind, change_slot, &calls);
	bindings_list(object, others.kind, change_slot, &others);
}

struct search {
	struct interposition *interposition;
	uintptr_t first, last; /* of the object's slots that hold one of the functions */
};

static struct interposed *function_in(const struct interposition *interposition, uintptr_t slot)
{
	for (size_t i = 0; slot % sizeof(void *) == 0 && i < interposition->count; i++)
		if (interposition->functions[i].original &&
		    interposition->functions[i].original == *(void **)slot)
			return &interposition->functions[i];
	return NULL;
}

static void note_slot(const struct loaded_image *object, const char *name, void **slot,
		      const void *context)
{
	struct search *search = (struct search *)context;

	(void)object, (void)name;
	if (!function_in(search->interposition, (uintptr_t)slot))
		return;
	search->first = MIN(search->first, (uintptr_t)slot);
	search->last = MAX(search->last, (uintptr_t)slot);
}

static void note_compared(uintptr_t slot, void *interposition)
{
	struct interposed *function = function_in(interposition, slot);

	if (function && !function->is_compared)
		log_line(
			"the program compares the address of %s, so some calls of it are not seen: "
			"name the event when the program starts, in `event` or `allow`",
			function->name);
	if (function)
		function->is_compared = true;
}

static void find_compared(const struct loaded_image *object, const void *interposition)
{
	struct search search = { (struct interposition *)interposition, UINTPTR_MAX, 0 };

	if (!bindings_holds(object, find_compared) && !bindings_holds(object, libc_address()))
		bindings_list(object, BINDINGS_ADDRESSES, note_slot, &search);
	for (size_t i = 0; search.last && i < object->segment_count; i++) {
		const ElfW(Phdr) *segment = &object->segments[i];

		if (segment->p_type == PT_LOAD && !(~segment->p_flags & (PF_R | PF_X)))
			compared_words((const uint8_t *)(object->base + segment->p_vaddr),
				       segment->p_filesz, search.first, search.last, note_compared,
				       search.interposition);
	}
}

static void apply(void *argument)
{
	struct interposition *interposition = argument;
	struct change change = { interposition, .on = interposition->is_wanted };

	if (!interposition->functions->original)
		objects_list_images(look_up_in,
				    &(struct lookup){ interposition, &(bool){ false } });
	look_up_in_namespaces(interposition);
	if (change.on && !interposition->is_before_main && !interposition->is_in_place)
		objects_list_images(find_compared, interposition);
	for (size_t i = 0; i < interposition->count; i++)
		if (interposition->functions[i].original &&
		    !interposition->functions[i].is_compared)
			change_definition(&interposition->functions[i], change.on);
	for (unsigned namespace = 0; namespace <= INTERPOSED_NAMESPACES; namespace ++)
		objects_list_images_of(namespace, change_object, &change);
	interposition->namespaces = objects_other_namespaces() & HOOKED_NAMESPACES;
	interposition->is_in_place = change.on;
}

static void *work(void *argument)
{
	struct interposition *interposition = argument;

	thread_set_background();
	while (atomic_exchange(&is_busy_in, getpid()) == getpid())
		thread_sleep(MILLISECOND);
	if (!loader_lock_run(apply, interposition))
		log_line("cannot switch the hooks of %s: the loader does not find this library",
			 interposition->functions->name);
	is_busy_in = 0;
	return NULL;
}

void interpose_for_good(struct interposition *interposition, bool is_in_main)
{
	if (interposition->is_wanted)
		return;
	interposition->is_wanted = true;
	interposition->is_before_main = !is_in_main;
	interposition->is_for_good = loader_lock_run(apply, interposition);
	interposition->is_before_main = false;
}

void interpose_renew_now(struct interposition *interposition)
{
	int saved_errno = errno;

	interposition->namespaces = 0;
	if (atomic_exchange(&is_busy_in, getpid()) != getpid()) {
		loader_lock_run(apply, interposition);
		is_busy_in = 0;
	}
	errno = saved_errno;
}

bool interpose_follow_namespaces(struct interposition *interposition)
{
	unsigned lacking = objects_other_namespaces() & ~interposition->namespaces;

	if (lacking & HOOKED_NAMESPACES && is_busy_in != getpid())
		runtime_spawn_with_libc(THREAD_OWN_TABLE, "sigwalk-hook", work, interposition);
	return !lacking;
}

int interpose_switch(struct interposition *interposition, bool on)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + TIMEOUT;

	/* In the child of a fork, what the parent had begun is left half done. */
	if (interposition->is_for_good ||
	    (atomic_exchange(&interposition->is_wanted, on) == on &&
	     (interposition->is_in_place == on || interposition->asked_in == getpid())))
		return 0;
	interposition->asked_in = getpid();

	int err = runtime_spawn_with_libc(THREAD_OWN_TABLE, "sigwalk-hook", work, interposition);

	if (err) {
		interposition->is_wanted = interposition->is_in_place;
		return on && !interposition->is_in_place ? err : 0;
	}
	while (on && !interposition->is_in_place && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		thread_sleep(POLL_NS);
	return 0;
}

bool interpose_is_in_program(const char *name)
{
	struct loaded_image program = objects_image_holding((const void *)objects_program().start);

	return bindings_find(&program, name, NULL);
}
