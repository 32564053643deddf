#include "consumer/thread_names.h"

#include "platform/base/array.h"
#include "platform/base/hash.h"
#include "platform/base/java_names.h"
#include "platform/os/clock.h"
#include "platform/os/tasks.h"
#include "sampler/sampler.h"
#include "walker/java_frames.h"
#include "walker/walk.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
	MAX_KEPT = 4096
};

#define KEPT_FOR (10 * SECOND)
/* Where threads come and go, each look reads the VM's whole list. */
#define LOOKING_PER_KEPT_FOR (20 * MILLISECOND)

struct kept_name {
	uint64_t hash; /* of the Java string, to see a rename without converting it */
	bool used;
	char text[]; /* "" if it is no Java thread */
};

static const char *convert(struct thread_names *names, const struct stack *stack)
{
	names_print_string(writer_rewind(&names->converted),
			   (struct byte_slice){ stack->name_bytes, stack->name.size },
			   stack->name.utf16);
	return writer_string(&names->converted);
}

static const char *keep(struct thread_names *names, pid_t tid, uint64_t hash, const char *text)
{
	size_t size = strlen(text) + 1;
	struct kept_name *name = names->kept.count < MAX_KEPT ? malloc(sizeof(*name) + size) : NULL;

	free(map_remove(&names->kept, (uint64_t)tid));
	if (!name)
		return text;
	*name = (struct kept_name){ .hash = hash, .used = true };
	memcpy(name->text, text, size);
	if (!map_put(&names->kept, (uint64_t)tid, name))
		free(name);
	return text;
}

/* The kernel cuts a name at 15 bytes, so a thread that was sampled before the JVM was up, or during
 * a collection, would go by two. */
static const char *look_up(struct thread_names *names, pid_t tid)
{
	uint64_t words[2 + TRACE_NAME_MAX / sizeof(uint64_t)];
	struct trace trace = { .at = words, .end = words + ARRAY_COUNT(words) };
	struct sleeper thread = { .copies = &names->java_threads.copies };

	if (!tid || !java_frames_are_known() || names->looking_ns > LOOKING_PER_KEPT_FOR)
		return "";

	uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	thread.java_thread = thread_list_find(&names->java_threads, tid);
	names->looking_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	if (!thread.java_thread)
		return keep(names, tid, 0, "");
	walk_sleepers_name(&thread, false, &trace);
	if (trace.at == words)
		return "";
	return keep(names, tid, 0,
		    convert(names, &(struct stack){ .name = trace_name_of(words[0]),
						    .name_bytes = (const char *)&words[1] }));
}

static const char *name_without_trace(struct thread_names *names, pid_t tid,
				      const struct kept_name *name)
{
	const char *text = name ? name->text : look_up(names, tid);

	if (*text)
		return text;
	if (sampler_thread_name(names->sampler, tid, names->given, sizeof(names->given)))
		return names->given;
	/* The sampler knows the threads only while it sends them signals. */
	snprintf(names->given, sizeof(names->given), "thread %d", (int)tid);
	tasks_read_name(tid, names->given);
	return tid ? keep(names, tid, 0, names->given) : names->given;
}

const char *thread_names_of(struct thread_names *names, pid_t tid, const struct stack *stack)
{
	struct kept_name *name = map_get(&names->kept, (uint64_t)tid);

	if (stack->name.size == 0)
		return name_without_trace(names, tid, name);
	if (stack->name.is_virtual)
		return convert(names, stack);

	uint64_t hash = hash_bytes(stack->name.utf16, stack->name_bytes, stack->name.size);

	if (!name || name->hash != hash)
		return keep(names, tid, hash, convert(names, stack));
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

void thread_names_expire(struct thread_names *names, uint64_t now_ns)
{
	if (now_ns - names->expired_at_ns < (names->kept.count < MAX_KEPT ? KEPT_FOR : SECOND / 10))
		return;
	names->looking_ns -= MIN(names->looking_ns, (now_ns - names->expired_at_ns) /
							    (KEPT_FOR / LOOKING_PER_KEPT_FOR));
	names->expired_at_ns = now_ns;
	map_remove_if(&names->kept, drop_if_unused, NULL);
	map_for_each(entry, &names->kept)
		((struct kept_name *)entry->value)->used = false;
}
