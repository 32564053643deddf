#include "formats/pool_users.h"

#include "formats/frames.h"
#include "platform/base/array.h"
#include "platform/base/text.h"
#include "platform/os/clock.h"
#include "pprof/causes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The one method of javax.sql.DataSource. */
#define BORROW ".getConnection"

enum {
	MAX_KEY = 320
};

/* What a function's name tells. */
struct kind {
	bool is_known, borrows, is_wrapper, waits, is_of_program;
	int package_length, class_length;
};

struct finder {
	struct pool_users *users;
	struct frames frames;
	struct kind *kinds; /* by text */
	size_t depth;
};

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static struct kind classify(const char *name)
{
	static const char *const wrapped[] = { "Connection", "Statement", "ResultSet" };
	const char *method = strrchr(name, '.');
	const char *class = method ? memrchr(name, '.', (size_t)(method - name)) : NULL;
	struct kind kind = { .is_known = true };

	if (!method)
		return kind;
	kind.class_length = (int)(method - name);
	kind.package_length = class ? (int)(class - name) : 0;
	kind.waits = starts_with(name, "java.lang.Object.wait") ||
		     starts_with(name, "java.util.concurrent.locks.LockSupport.park");
	kind.is_of_program = !starts_with(name, "java.") && !starts_with(name, "jdk.") &&
			     !starts_with(name, "sun.") && !text_has_ending(name, ".so");
	kind.borrows = kind.is_of_program && strcmp(method, BORROW) == 0;
	for (size_t i = 0; class && i < ARRAY_COUNT(wrapped); i++)
		kind.is_wrapper |= memmem(class, (size_t)(method - class), wrapped[i],
					  strlen(wrapped[i])) != NULL;
	return kind;
}

static const char *name_at(const struct finder *finder, size_t place)
{
	return frames_text(&finder->frames, finder->frames.stack[place]);
}

static struct kind kind_at(const struct finder *finder, size_t place)
{
	struct kind *kind = &finder->kinds[finder->frames.stack[place]];

	if (!kind->is_known)
		*kind = classify(name_at(finder, place));
	return *kind;
}

static size_t key_for(const struct finder *finder, uint32_t sample, size_t place, char key[MAX_KEY])
{
	int size = snprintf(key, MAX_KEY, "%.16s %.*s",
			    profile_label_of(finder->frames.profile, sample, "pid") ?: "",
			    kind_at(finder, place).package_length, name_at(finder, place));

	return (size_t)MIN(size, MAX_KEY - 1);
}

static bool note_waiter(struct finder *finder, uint32_t sample)
{
	struct pool_role *role = &finder->users->roles[sample];
	size_t place = 0;
	bool waits = false;
	char key[MAX_KEY];

	for (; place < finder->depth && !kind_at(finder, place).borrows; place++)
		waits |= kind_at(finder, place).waits;
	if (place == finder->depth || !waits ||
	    cause_of(finder->frames.profile, sample) != CAUSE_WAITING)
		return true;
	role->waits_for =
		intern_add(&finder->users->pools, key, key_for(finder, sample, place, key));
	snprintf(key, sizeof(key), "%.*s", kind_at(finder, place).class_length,
		 name_at(finder, place));
	role->awaited = intern_add(&finder->users->classes, key, strlen(key) + 1);
	return role->waits_for && role->awaited;
}

/* A pool's own threads, which open and check its connections, have no caller outside it. */
static uint32_t pool_in_use(const struct finder *finder, uint32_t sample)
{
	size_t wrapper = 0;
	uint32_t pool = 0;
	bool has_caller = false;
	char key[MAX_KEY];

	for (size_t place = 0; place < finder->depth; place++) {
		struct kind kind = kind_at(finder, place);

		if (kind.borrows)
			return 0;
		if (pool && kind.is_of_program)
			has_caller |= strncmp(name_at(finder, place), name_at(finder, wrapper),
					      (size_t)kind_at(finder, wrapper).package_length) != 0;
		if (!pool && kind.is_wrapper) {
			pool = intern_find(&finder->users->pools, key,
					   key_for(finder, sample, place, key));
			wrapper = place;
		}
	}
	return has_caller ? pool : 0;
}

static bool note_user(struct finder *finder, uint32_t sample)
{
	struct pool_users *users = finder->users;
	uint32_t pool = users->roles[sample].uses = pool_in_use(finder, sample);

	times_for_each(each, &finder->frames.profile->times, sample) {
		if (!pool)
			break;
		if (!array_reserve(users->uses, users->use_capacity, users->use_count + 1))
			return false;
		users->uses[users->use_count++] = (struct pool_use){ pool, sample, each->time_ms };
	}
	return true;
}

static bool for_each_sample(struct finder *finder, bool (*note)(struct finder *, uint32_t))
{
	for (uint32_t sample = 1; sample <= finder->frames.profile->samples.count; sample++) {
		finder->depth = frames_expand(&finder->frames, sample);
		if (!finder->depth || !note(finder, sample))
			return false;
	}
	return true;
}

static int by_pool_and_time(const void *left, const void *right)
{
	const struct pool_use *a = left, *b = right;

	return (a->pool > b->pool) - (a->pool < b->pool)
		       ?: (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
}

static bool has_borrowers(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		if (text_has_ending(profile_text(profile, profile_function_at(profile, id)->name),
				    BORROW))
			return true;
	return false;
}

bool pool_users_find(struct pool_users *users, const struct profile *profile)
{
	if (!has_borrowers(profile))
		return true;

	struct finder finder = { users, .frames.detail = FRAMES_BY_NAME };
	bool is_whole = frames_use(&finder.frames, profile);

	/* An empty stack brings a name of its own. */
	finder.kinds = calloc((size_t)finder.frames.texts.count + 2, sizeof(*finder.kinds));
	users->roles = calloc((size_t)profile->samples.count + 1, sizeof(*users->roles));
	users->reach_ms =
		MAX(profile->info.period / (int64_t)MILLISECOND, profile->times.resolution_ms);
	is_whole = is_whole && finder.kinds && users->roles &&
		   for_each_sample(&finder, note_waiter) &&
		   (!users->pools.count || for_each_sample(&finder, note_user));
	if (users->use_count)
		qsort(users->uses, users->use_count, sizeof(*users->uses), by_pool_and_time);
	frames_clear(&finder.frames);
	free(finder.kinds);
	return is_whole;
}

const char *pool_users_awaited(const struct pool_users *users, uint32_t sample)
{
	return users->roles && users->roles[sample].awaited
		       ? intern_key(&users->classes, users->roles[sample].awaited)
		       : NULL;
}

/* The first that is no earlier. */
static size_t find_use(const struct pool_users *users, struct pool_use wanted)
{
	size_t low = 0, high = users->use_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (by_pool_and_time(&users->uses[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

uint32_t pool_users_pick(struct pool_users *users, uint32_t sample, int64_t time_ms)
{
	uint32_t pool = users->roles ? users->roles[sample].waits_for : 0;

	if (!pool)
		return 0;

	size_t first = find_use(users, (struct pool_use){ pool, 0, time_ms - users->reach_ms });
	size_t end = find_use(users, (struct pool_use){ pool, 0, time_ms + users->reach_ms + 1 });

	return first < end ? users->uses[first + users->turn++ % (end - first)].sample : 0;
}

void pool_users_clear(struct pool_users *users)
{
	intern_clear(&users->pools);
	intern_clear(&users->classes);
	free(users->roles);
	free(users->uses);
}
