#include "sampler/slots.h"

#include <errno.h>

static const struct labels no_labels;

/* A handler that interrupts this sees the old labels or the new, and labels_copy sees a change. */
void labels_publish(struct slot *slot, const struct labels *labels)
{
	uint32_t version = relaxed_load(slot->version);

	atomic_store_explicit(&slot->staged, labels, memory_order_release);
	relaxed_store(slot->version, version + 1);
	/* Pairs with labels_copy's fence. */
	atomic_thread_fence(memory_order_release);
	slot->labels.size = labels->size;
	memcpy(slot->labels.words, labels->words, trace_words_for(labels->size) * sizeof(uint64_t));
	atomic_store_explicit(&slot->version, version + 2, memory_order_release);
	atomic_store_explicit(&slot->staged, NULL, memory_order_release);
}

static bool append(struct labels *labels, const char *text)
{
	size_t size = strnlen(text, LABELS_SIZE) + 1;

	if (size > LABELS_SIZE - labels->size)
		return false;
	memcpy(labels->text + labels->size, text, size);
	labels->size += size;
	return true;
}

static bool edit(const struct labels *from, const char *key, const char *value, struct labels *to)
{
	to->size = 0;
	for (const char *at = from->text; at < from->text + from->size;) {
		const char *old_value = labels_next_text(at);

		if (strcmp(at, key) != 0 && append(to, at))
			append(to, old_value);
		at = labels_next_text(old_value);
	}
	if (value && *value && !(append(to, key) && append(to, value)))
		return false;
	memset(to->text + to->size, 0, -to->size % sizeof(uint64_t));
	return true;
}

static bool is_free_key(const char *key)
{
	return key && *key && strcmp(key, "thread") != 0 && strcmp(key, "state") != 0 &&
	       strncmp(key, "pprof::", strlen("pprof::")) != 0;
}

int labels_set(uint64_t thread, const char *key, const char *value)
{
	struct slot *slot = slots_of(thread);
	struct labels changed;

	if (!is_free_key(key))
		return -EINVAL;
	if (!edit(slot ? &slot->labels : &no_labels, key, value, &changed))
		return -E2BIG;
	if (changed.size == 0) {
		labels_clear(thread);
		return 0;
	}
	slot = slot ?: slots_claim(thread);
	if (!slot)
		return -ENOSPC;
	labels_publish(slot, &changed);
	return 0;
}

const char *labels_get(uint64_t thread, const char *key)
{
	const struct slot *slot = slots_of(thread);
	const struct labels *labels = slot ? &slot->labels : &no_labels;

	for (const char *at = labels->text; at < labels->text + labels->size;
	     at = labels_next_text(labels_next_text(at)))
		if (strcmp(at, key) == 0)
			return labels_next_text(at);
	return NULL;
}

void labels_clear(uint64_t thread)
{
	struct slot *slot = slots_of(thread);

	if (!slot)
		return;
	labels_publish(slot, &no_labels);
	slots_release_if_empty(thread, slot);
}

bool labels_copy(const struct slot *slot, struct labels *copy)
{
	/* Pairs with labels_publish's release of the version. */
	uint32_t version = atomic_load_explicit(&slot->version, memory_order_acquire);

	*copy = slot->labels;
	atomic_thread_fence(memory_order_acquire);
	return version % 2 == 0 && relaxed_load(slot->version) == version;
}
