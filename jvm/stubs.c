#include "jvm/stubs.h"

#include "platform/arch/guard.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/stub_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAX_STUBS = 16384
};

/* A list that only grows at its head, so that readers and a fork need no lock. */
struct stub {
	struct stub *older;
	struct address_range range;
	char name[];
};

static struct stub *_Atomic newest;
static atomic_uint count;

/* Blobs that hold many stubs, and are never freed. Any other blob's own name is the stub's. */
static bool is_shared_blob(const char *name)
{
	return strncmp(name, "StubRoutines", 12) == 0 || strcmp(name, "vtable chunks") == 0;
}

/* From JDK 26 a name says where it was made: "Stub Generator dpow_stub", or later
 * "dpow_stub (stub gen)". */
static void put_bare_name(const char *name, char *bare, size_t size)
{
	static const char prefix[] = "Stub Generator ";
	bool has_prefix = strncmp(name, prefix, strlen(prefix)) == 0;
	const char *start = has_prefix ? name + strlen(prefix) : name;
	const char *end = has_prefix ? strrchr(start, '_') : strstr(start, "_stub (stub gen)");

	snprintf(bare, size, "%.*s", (int)(end ? (size_t)(end - start) : strlen(start)), start);
}

static void note_continuation_stub(const char *full_name, struct address_range range)
{
	char name[64];
	struct address_range *thaw = &hotspot.thaw_stubs;

	put_bare_name(full_name, name, sizeof(name));
	/* They differ by version and by processor. */
	if (strcmp(name, "Cont thaw return barrier") == 0 ||
	    strcmp(name, "cont return barrier") == 0 || strcmp(name, "cont_returnBarrier") == 0)
		hotspot.return_barrier = range.start;
	else if (strncmp(name, "Cont thaw", 9) != 0 && strcmp(name, "cont_thaw") != 0 &&
		 strcmp(name, "cont_returnBarrierExc") != 0 &&
		 strcmp(name, "cont return barrier exception handler") != 0)
		return;
	/* They are generated one after another. */
	if (!thaw->start || range.start < thaw->start)
		thaw->start = range.start;
	if (range.end > thaw->end)
		thaw->end = range.end;
}

void stubs_find_list(void)
{
	if (stub_list_find())
		stub_list_each(note_continuation_stub);
}

void stubs_add(const char *name, uintptr_t start, size_t size)
{
	struct address_range range = { start, start + size };
	size_t name_size = strlen(name) + 1;

	note_continuation_stub(name, range);
	if (is_shared_blob(name) || strncmp(name, "I2C/C2I", 7) == 0 ||
	    atomic_fetch_add(&count, 1) >= MAX_STUBS)
		return;

	struct stub *stub = malloc(sizeof(*stub) + name_size);

	if (!stub)
		return;
	stub->range = range;
	memcpy(stub->name, name, name_size);
	stub->older = newest;
	while (!atomic_compare_exchange_weak(&newest, &stub->older, stub))
		;
}

void stubs_name(uintptr_t pc, uintptr_t blob_name, char *name, size_t size)
{
	struct guard guard = { 0 };
	size_t length = 0;

	while (length + 1 < size && guard_copy(&guard, &name[length], blob_name + length, 1) &&
	       name[length])
		length++;
	name[length] = '\0';
	if (!is_shared_blob(name))
		return;

	const struct stub *stub = newest;

	while (stub && !range_holds(stub->range, pc))
		stub = stub->older;

	const char *own = stub		 ? stub->name
			  : *name == 'v' ? stub_list_name_dispatch(pc)
					 : stub_list_name(pc);

	if (own)
		put_bare_name(own, name, size);
}
