/* Linked into a copy of the library in front of ringbuf_drain, it plays a machine with many busy
 * cores.
 *
 * The consumer first reads REPLAY_SAMPLES real samples, which fills its tables. As many more are
 * then recorded and kept from it. Those are fed to it, each once, through the rings of REPLAY_CORES
 * CPUs at 100 a second for each. On stderr it says "feeding", and then "fed SAMPLES REFUSED
 * CONSUMER_NS". */
#include "platform/base/writer.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "ringbuf/ringbuf.h"
#include "sampler/sample.h"

#include <inttypes.h>
#include <stdlib.h>

#define INTERVAL_NS (10 * MILLISECOND)

size_t __real_ringbuf_drain(struct ringbuf *set, ringbuf_read_fn *read, void *context);
size_t __wrap_ringbuf_drain(struct ringbuf *set, ringbuf_read_fn *read, void *context);

static struct writer recorded; /* each record after its length */
static uint64_t warmed, kept, fed, refused;
static size_t fed_bytes;
static uint64_t start_ns, start_cpu_ns, feeding_cpu_ns;

static uint64_t setting(const char *name)
{
	return strtoull(getenv(name) ?: "1", NULL, 10);
}

static void keep(const uint64_t *words, size_t count, void *is_wanted)
{
	if (!is_wanted)
		return;
	writer_put(&recorded, &count, sizeof(count));
	writer_put(&recorded, words, count * sizeof(*words));
}

static void push_next(struct ringbuf *set, int cpu)
{
	const uint64_t *length = (const uint64_t *)(recorded.bytes + fed_bytes);
	struct ringbuf_claim claim;

	fed_bytes += (1 + *length) * sizeof(*length);
	if (!ringbuf_claim(set, cpu, &claim)) {
		refused++;
		return;
	}
	memcpy(claim.words, length + 1, *length * sizeof(*length));
	((struct sample_header *)claim.words)->time_ms =
		(int64_t)(clock_ns(CLOCK_REALTIME) / MILLISECOND);
	ringbuf_commit(set, &claim, *length);
}

static void feed(struct ringbuf *set)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t cores = setting("REPLAY_CORES");

	if (!start_ns) {
		start_ns = now_ns;
		start_cpu_ns = cpu_ns;
		log_line("feeding");
	}
	if (fed == kept) {
		log_line("fed %" PRIu64 " %" PRIu64 " %" PRIu64, fed, refused,
			 cpu_ns - start_cpu_ns - feeding_cpu_ns);
		fed++;
	}
	__real_ringbuf_drain(set, keep, NULL);
	for (; fed < kept && fed < (now_ns - start_ns) / INTERVAL_NS * cores; fed++)
		push_next(set, (int)(fed % cores));
	feeding_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
}

size_t __wrap_ringbuf_drain(struct ringbuf *set, ringbuf_read_fn *read, void *context)
{
	uint64_t wanted = setting("REPLAY_SAMPLES");

	if (warmed >= wanted && kept < wanted)
		kept += __real_ringbuf_drain(set, keep, &kept);
	if (recorded.err)
		abort();
	if (warmed >= wanted && kept < wanted)
		return 0;
	if (kept >= wanted)
		feed(set);

	size_t records = __real_ringbuf_drain(set, read, context);

	warmed += records;
	return records;
}
