#include "sampler/label_table.h"

#include "base/hash.h"
#include "os/clock.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

/* Java's thread ids are positive. */
#define PLATFORM_OWNER (UINT64_C(1) << 63)

static const struct labels no_labels;

/* Returns its number, or zero when out of memory. */
static uint32_t new_slot(void)
{
	const size_t size = sizeof(label_table.first_chunk);
	uint32_t index = label_table.slot_count++;
	struct label_slot *none = NULL;

	if (index >= LABEL_BUCKETS * LABEL_WAYS)
		return 0;
	if (label_table.chunks[index / LABEL_CHUNK])
		return index + 1;

	void *chunk = index < LABEL_CHUNK ? label_table.first_chunk
					  : mmap(NULL, size, PROT_READ | PROT_WRITE,
						 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (chunk == MAP_FAILED)
		return 0;
	if (!atomic_compare_exchange_strong(&label_table.chunks[index / LABEL_CHUNK], &none,
					    chunk) &&
	    chunk != none)
		munmap(chunk, size);
	return index + 1;
}

/* Returns the slot's number, or zero. */
static uint32_t claim(uint64_t owner)
{
	size_t bucket = owner % LABEL_BUCKETS;

	for (size_t way = 0; way < LABEL_WAYS; way++) {
		_Atomic uint64_t *entry = &label_table.owners[bucket][way];
		_Atomic uint32_t *number = &label_table.slot_numbers[bucket][way];
		uint64_t nobody = 0;

		if (relaxed_load(*entry) || !atomic_compare_exchange_strong(entry, &nobody, owner))
			continue;
		if (!*number)
			*number = new_slot();

		uint32_t claimed = *number;

		if (claimed)
			label_table_slot(claimed)->claim = entry;
		else
			*entry = 0;
		return claimed;
	}
	return 0;
}

/* A handler that interrupts this sees the old labels or the new, and labels_copy sees a change. */
static void publish(struct label_slot *slot, const struct labels *labels)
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

static void release(struct label_slot *slot)
{
	publish(slot, &no_labels);
	/* Pairs with the next claim's exchange. */
	atomic_store_explicit(slot->claim, 0, memory_order_release);
}

static void on_thread_exit(void *number)
{
	release(label_table_slot((uintptr_t)number));
}

/* By its CPU clock, which another thread can tell from its tid, and it can itself with no system
 * call. */
static uint64_t platform_owner(clockid_t clock)
{
	return hash_word(0, (uint64_t)clock) | PLATFORM_OWNER;
}

static struct label_slot *claim_for_platform_thread(void)
{
	clockid_t clock = 0;

	pthread_getcpuclockid(pthread_self(), &clock);

	uintptr_t number = claim(platform_owner(clock));

	if (!number || thread_word_set(&label_table.own, (void *)number, on_thread_exit))
		return label_table_slot(number);
	release(label_table_slot(number));
	return NULL;
}

static struct label_slot *claim_for_virtual_thread(uint64_t thread)
{
	if (!relaxed_load(label_table.has_virtual_threads))
		relaxed_store(label_table.has_virtual_threads, true);
	return label_table_slot(claim(thread));
}

static struct label_slot *slot_of(uint64_t thread)
{
	return thread ? label_table_find(thread)
		      : label_table_slot((uintptr_t)thread_word_get(&label_table.own));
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
	struct label_slot *slot = slot_of(thread);
	struct labels changed;

	if (!is_free_key(key))
		return -EINVAL;
	if (!edit(slot ? &slot->labels : &no_labels, key, value, &changed))
		return -E2BIG;
	if (changed.size == 0) {
		labels_clear(thread);
		return 0;
	}
	if (!slot)
		slot = thread ? claim_for_virtual_thread(thread) : claim_for_platform_thread();
	if (!slot)
		return -ENOSPC;
	publish(slot, &changed);
	return 0;
}

const char *labels_get(uint64_t thread, const char *key)
{
	const struct label_slot *slot = slot_of(thread);
	const struct labels *labels = slot ? &slot->labels : &no_labels;

	for (const char *at = labels->text; at < labels->text + labels->size;
	     at = labels_next_text(labels_next_text(at)))
		if (strcmp(at, key) == 0)
			return labels_next_text(at);
	return NULL;
}

/* A platform thread keeps its slot until it ends. */
void labels_clear(uint64_t thread)
{
	struct label_slot *slot = slot_of(thread);

	if (slot && thread)
		release(slot);
	else if (slot)
		publish(slot, &no_labels);
}

void labels_keep_after_fork(void)
{
	struct label_slot *old = slot_of(LABELS_OF_PLATFORM_THREAD);
	struct label_slot *slot = old ? claim_for_platform_thread() : NULL;

	if (!slot)
		return;
	publish(slot, &old->labels);
	release(old);
}

bool labels_are_on_virtual_threads(void)
{
	return relaxed_load(label_table.has_virtual_threads);
}

bool labels_copy(uint64_t thread, struct labels *copy)
{
	const struct label_slot *slot = label_table.slot_count ? label_table_find(thread) : NULL;

	if (!slot)
		return false;

	/* Pairs with publish's release of the version. */
	uint32_t version = atomic_load_explicit(&slot->version, memory_order_acquire);

	*copy = slot->labels;
	atomic_thread_fence(memory_order_acquire);
	return version % 2 == 0 && relaxed_load(slot->version) == version &&
	       label_table_find(thread) == slot;
}

bool labels_copy_of_platform_thread(pid_t tid, struct labels *copy)
{
	return labels_copy(platform_owner(clock_of_thread(tid)), copy);
}
