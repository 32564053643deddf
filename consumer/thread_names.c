#include "consumer/thread_names.h"

#include "base/hash.h"
#include "jvm/names.h"
#include "os/clock.h"
#include "sampler/sampler.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	MAX_KEPT = 4096
};

#define KEPT_FOR (10 * SECOND)

struct kept_name {
	uint64_t hash; /* of the Java string, to see a rename without converting it */
	bool used;
	char text[];
};

static struct map kept; /* by tid */
static uint64_t expired_at_ns;
/* A Latin-1 byte may become three. */
static char scratch[3 * TRACE_NAME_MAX + 1];

static const char *convert(const struct stack *stack)
{
	static struct writer out;

	names_print_string(writer_rewind(&out),
			   (struct span){ stack->name_bytes, stack->name.size }, stack->name.utf16);
	return writer_string(&out);
}

static const char *keep(pid_t tid, uint64_t hash, const char *text)
{
	size_t size = strlen(text) + 1;
	struct kept_name *name = kept.count < MAX_KEPT ? malloc(sizeof(*name) + size) : NULL;

	free(map_remove(&kept, (uint64_t)tid));
	if (!name)
		return text;
	*name = (struct kept_name){ .hash = hash, .used = true };
	memcpy(name->text, text, size);
	if (!map_put(&kept, (uint64_t)tid, name))
		free(name);
	return text;
}

const char *thread_names_of(pid_t tid, const struct stack *stack)
{
	struct kept_name *name = map_get(&kept, (uint64_t)tid);

	if (stack->name.size == 0 && name)
		return name->text;
	if (stack->name.size == 0) {
		if (!sampler_thread_name(tid, scratch, sizeof(scratch)))
			snprintf(scratch, sizeof(scratch), "thread %d", (int)tid);
		return scratch;
	}
	if (stack->name.is_virtual)
		return convert(stack);

	uint64_t hash = hash_bytes(stack->name.utf16, stack->name_bytes, stack->name.size);

	if (!name || name->hash != hash)
		return keep(tid, hash, convert(stack));
	name->used = true;
	return name->text;
}

static bool drop_if_unused(uint64_t tid, void *value, void *context)
{
	struct kept_name *name = value;

	(void)tid;
	(void)context;
	if (name->used)
		return false;
	free(name);
	return true;
}

void thread_names_expire(uint64_t now_ns)
{
	if (now_ns - expired_at_ns < (kept.count < MAX_KEPT ? KEPT_FOR : SECOND / 10))
		return;
	expired_at_ns = now_ns;
	map_remove_if(&kept, drop_if_unused, NULL);
	map_for_each(entry, &kept)
		((struct kept_name *)entry->value)->used = false;
}
