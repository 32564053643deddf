/* The consumer's side of native frames: reads them, and fills the tables with what they lacked. */
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/objects.h"
#include "walker/native/libunwind.h"
#include "walker/native/missing.h"
#include "walker/native/modules.h"
#include "walker/native/symbolize.h"
#include "walker/native/symbols.h"
#include "walker/native/tables.h"
#include "walker/tables.h"

#include <stdlib.h>

enum {
	MAX_WAITING_MISSES = 4096,
	/* How much of a long row is entered, on either side of the miss. */
	REACH = 8 * GRANULE,
};

int native_start(void)
{
	if (native_tables.directory)
		return 0;

	int err = modules_start();

	missing_infer_libc();
	return err;
}

void native_read_ahead(uintptr_t address)
{
	struct loaded_object object = objects_holding((const void *)address);
	struct module *module =
		object.name ? modules_add_resident(object.start, *object.name) : NULL;

	if (module)
		symbolize_load(module);
}

static struct native_frame frame_in(struct module *module, uint32_t offset)
{
	if (!module)
		return (struct native_frame){ .address = offset };
	module->idle_sweeps = 0;
	return (struct native_frame){ &module->public, module->first_base + offset };
}

static void queue_miss(const struct miss *miss)
{
	struct miss_queue *queue = &walker_tables->misses;

	if (queue->count < MAX_WAITING_MISSES &&
	    array_reserve(queue->items, queue->capacity, queue->count + 1))
		queue->items[queue->count++] = *miss;
}

size_t native_read(const uint64_t *words, size_t count, struct native_frame *frame, bool *is_frame)
{
	uint64_t payload = trace_payload_of(words[0]);

	*is_frame = trace_tag_of(words[0]) == TRACE_NATIVE;
	if (*is_frame) {
		*frame = frame_in(modules_by_id(spot_id(payload)), (uint32_t)payload);
		return 1;
	}

	size_t length = (uint32_t)payload;
	const void *note = words + 1;
	const struct new_module_frame *noted = note;

	if (length >= count)
		return count;
	switch (payload >> 32) {
	case NOTE_MISS:
		queue_miss(note);
		break;
	case NOTE_MODULE:
		modules_add(note);
		break;
	case NOTE_NEW_MODULE_FRAME:
		*frame = frame_in(modules_by_fingerprint(noted->fingerprint),
				  (uint32_t)noted->offset);
		*is_frame = true;
		break;
	}
	return 1 + length;
}

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* The handler's row is entered as far as libunwind agrees with it, if that has an answer. It may
 * not: by now another module may lie at the address. */
static void resolve(const struct miss *miss)
{
	struct module *module = modules_by_id(spot_id(miss->spot));
	uint32_t offset = (uint32_t)miss->spot;
	uintptr_t pc = miss->base + offset;
	struct libunwind_row row;

	if (!module || module->is_retired || rules_find(miss->spot))
		return;
	if (!module->is_resident)
		module->image.base = miss->base;
	if (!module->image.eh_frame_hdr ||
	    !libunwind_find_row(miss->base + module->image.eh_frame_hdr,
				miss->base + miss->index_entry, pc, module->is_resident, &row))
		row = (struct libunwind_row){ 0, UINTPTR_MAX, miss->rule };
	if (!rule_equals(row.rule, miss->rule))
		return;

	uint64_t before = least(least(pc - row.start, offset - miss->start), REACH);
	uint64_t after = least(least(row.end - pc, miss->end - offset), REACH);

	rules_add(miss->spot - before, miss->spot + after, row.rule);
}

bool native_maintain(void)
{
	uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + 2 * MILLISECOND;
	struct miss_queue *queue = &walker_tables->misses;

	symbols_close_file();
	modules_maintain();
	while (queue->count > 0 && clock_ns(CLOCK_MONOTONIC) < deadline)
		resolve(&queue->items[--queue->count]);
	return queue->count > 0;
}
