#include "pprof/model.h"

#include "platform/base/array.h"
#include "platform/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Over a hundred days. */
#define MOST_TIME_NS (INT64_C(1) << 53)

enum {
	MAX_TEXT = 128,
	PARTS_OF_LIMIT = 16,
};

bool pause_is_sound(const struct pause *pause)
{
#define IS_NEGATIVE(name) pause->name < 0 ||
	return !(PAUSE_NUMBERS(IS_NEGATIVE) pause->kind >= PAUSE_KINDS) && pause->count > 0 &&
	       pause->count <= UINT32_MAX && pause->start_ns <= INT64_MAX - MOST_TIME_NS &&
	       (pause->duration_ns | pause->reaching_ns | pause->throttled_ns) < MOST_TIME_NS;
#undef IS_NEGATIVE
}

static bool add_text(struct pauses *pauses, const char *text, uint32_t *id)
{
	char repaired[3 * MAX_TEXT + 1];
	size_t size = text_repair(repaired, text, strnlen(text, MAX_TEXT));

	repaired[size] = '\0';
	*id = size ? intern_add(&pauses->texts, repaired, size + 1) : 0;
	return *id || !size;
}

bool pauses_add(struct pauses *pauses, struct pause pause, const char *operation, const char *cause)
{
	const int64_t key[] = { pause.start_ns, pause.pid };
	uint32_t known = pauses->keys.count;

	if (!array_reserve(pauses->all, pauses->capacity, (size_t)known + 1) ||
	    !add_text(pauses, operation, &pause.operation) ||
	    !add_text(pauses, cause, &pause.cause))
		return false;

	uint32_t number = intern_add(&pauses->keys, key, sizeof(key));

	if (number > known || (number && pause.count > pauses->all[number - 1].count))
		pauses->all[number - 1] = pause;
	return number;
}

static bool add_copy(struct pauses *into, const struct pauses *from, const struct pause *pause)
{
	return pauses_add(into, *pause, pauses_text(from, pause->operation),
			  pauses_text(from, pause->cause));
}

bool pauses_merge(struct pauses *into, const struct pauses *from, const struct time_range *range)
{
	pauses_for_each(pause, from) {
		struct profile_info time = { .time_ns = pause->start_ns,
					     .duration_ns = pause->duration_ns };

		if ((!range || profile_overlaps(&time, range)) && !add_copy(into, from, pause))
			return false;
	}
	return true;
}

static int compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int longest_first(const void *left, const void *right)
{
	const struct pause *a = left, *b = right;

	return compare(b->duration_ns / b->count, a->duration_ns / a->count)
		       ?: compare(a->start_ns, b->start_ns);
}

static int by_operation(const void *left, const void *right)
{
	const struct pause *a = left, *b = right;

	return compare(a->kind, b->kind) ?: compare(a->operation, b->operation);
}

static int64_t add_time(int64_t a, int64_t b)
{
	return MIN(a + b, MOST_TIME_NS - 1);
}

static void join(struct pause *sum, const struct pause *pause)
{
	if (pause->start_ns < sum->start_ns) {
		sum->start_ns = pause->start_ns;
		sum->pid = pause->pid;
	}
	sum->count = MIN(sum->count + pause->count, UINT32_MAX);
	sum->duration_ns = add_time(sum->duration_ns, pause->duration_ns);
	sum->reaching_ns = add_time(sum->reaching_ns, pause->reaching_ns);
	sum->throttled_ns = add_time(sum->throttled_ns, pause->throttled_ns);
	sum->heap_before = sum->heap_after = sum->cause = 0;
}

bool pauses_summarise(const struct pauses *from, size_t most, struct pauses *into)
{
	size_t count = from->keys.count;

	if (count <= most)
		return pauses_merge(into, from, NULL);

	struct pause *sorted = malloc(count * sizeof(*sorted));
	bool is_whole = sorted;

	if (sorted) {
		qsort(memcpy(sorted, from->all, count * sizeof(*sorted)), count, sizeof(*sorted),
		      longest_first);
		qsort(sorted + most, count - most, sizeof(*sorted), by_operation);
	}
	for (size_t i = 0; is_whole && i < count; i++) {
		if (i >= most && i + 1 < count && by_operation(&sorted[i], &sorted[i + 1]) == 0)
			join(&sorted[i + 1], &sorted[i]);
		else
			is_whole = add_copy(into, from, &sorted[i]);
	}
	free(sorted);
	return is_whole;
}

void pauses_tidy(struct profile *profile)
{
	struct pauses *pauses = &profile->pauses, fewer = { 0 };

	if (!profile->limit || pauses_memory(pauses) <= profile->limit / PARTS_OF_LIMIT)
		return;
	/* A file may have too many operations for joining to help. */
	if (!pauses_summarise(pauses, pauses->keys.count / 2, &fewer) ||
	    fewer.keys.count > pauses->keys.count / 4 * 3) {
		profile->out_of_memory = true;
		pauses_clear(&fewer);
		return;
	}
	pauses_clear(pauses);
	*pauses = fewer;
}

size_t pauses_memory(const struct pauses *pauses)
{
	return intern_memory(&pauses->keys) + intern_memory(&pauses->texts) +
	       pauses->keys.count * sizeof(*pauses->all);
}

void pauses_clear(struct pauses *pauses)
{
	intern_clear(&pauses->keys);
	intern_clear(&pauses->texts);
	free(pauses->all);
	*pauses = (struct pauses){ 0 };
}
