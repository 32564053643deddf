/* Also built with ThreadSanitizer: see scripts/mk/sampler.mk. */
#include "platform/os/clock.h"
#include "ringbuf/ringbuf.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
	RING_WORDS = 256,
	RECORD_WORDS = 40,
	WRITERS = 4,
	RECORDS_PER_WRITER = 20000,
	MAX_NESTING = 3,
	NO_CPU = -1,
	MANY_CPUS = 384,
	LOST_RECORDS = 0,
	LOST_SEEDS,
};

static struct ringbuf *rings;

/* A record's length and words all follow from its seed, so a torn one shows. */
static size_t fill(uint64_t *words, uint64_t seed)
{
	size_t count = 1 + seed % RECORD_WORDS;

	for (size_t i = 0; i < count; i++)
		words[i] = seed + i;
	return count;
}

static bool push(int cpu, uint64_t seed)
{
	struct ringbuf_claim claim;

	if (!ringbuf_claim(rings, cpu, &claim))
		return false;
	ringbuf_commit(rings, &claim, fill(claim.words, seed));
	return true;
}

struct tally {
	uint64_t records, seeds, torn, out_of_order, last;
};

static void count_record(const uint64_t *words, size_t count, void *context)
{
	struct tally *tally = context;

	tally->torn += count != 1 + words[0] % RECORD_WORDS;
	for (size_t i = 0; i < count; i++)
		tally->torn += words[i] != words[0] + i;
	tally->out_of_order += words[0] != tally->last + 1;
	tally->last = words[0];
	tally->seeds += words[0];
	tally->records++;
}

static void destroy_rings(void)
{
	ringbuf_destroy(rings);
}

START_TEST(records_of_every_length_arrive_whole_and_in_order_over_many_laps)
{
	struct tally tally = { 0 };
	unsigned random = 1;
	uint64_t pushed = 0;

	rings = ringbuf_create(1, RING_WORDS, RECORD_WORDS);
	while (pushed < 50000) {
		for (int burst = rand_r(&random) % 30; burst > 0 && push(NO_CPU, pushed + 1);
		     burst--)
			pushed++;

		/* A ring that is claimed cannot be rewound, and so goes on round. */
		struct ringbuf_claim claim;
		bool held = rand_r(&random) % 4 && ringbuf_claim(rings, NO_CPU, &claim);

		ringbuf_drain(rings, count_record, &tally);
		if (held)
			ringbuf_commit(rings, &claim, 0);
	}
	ck_assert_uint_eq(tally.records, pushed);
	ck_assert_uint_eq(tally.torn + tally.out_of_order, 0);
}
END_TEST

START_TEST(full_rings_refuse_and_keep_the_oldest)
{
	struct tally tally = { 0 };
	uint64_t pushed = 0;

	rings = ringbuf_create(2, RING_WORDS, RECORD_WORDS);
	while (push(NO_CPU, pushed + 1))
		pushed++;
	ck_assert_uint_eq(ringbuf_drain(rings, count_record, &tally), pushed);
	ck_assert_uint_eq(tally.torn + tally.out_of_order, 0);
	/* Each takes two words more than its seed, and both rings were used. */
	ck_assert_uint_gt(tally.seeds + 2 * pushed, 2 * (RING_WORDS - RECORD_WORDS - 1));
	ck_assert(push(NO_CPU, 1));
}
END_TEST

START_TEST(drained_ring_starts_again_at_its_first_word)
{
	struct ringbuf_claim first, later;
	struct tally tally = { 0 };

	rings = ringbuf_create(1, RING_WORDS, RECORD_WORDS);
	ck_assert(ringbuf_claim(rings, NO_CPU, &first));
	ringbuf_commit(rings, &first, fill(first.words, 1));
	ck_assert_uint_eq(ringbuf_drain(rings, count_record, &tally), 1);
	ck_assert(ringbuf_claim(rings, NO_CPU, &later));
	ck_assert_ptr_eq(later.words, first.words);
	ringbuf_commit(rings, &later, 0);
}
END_TEST

START_TEST(claimed_ring_is_passed_over_and_shows_nothing_until_committed)
{
	struct ringbuf_claim first, second, third;
	struct tally tally = { 0 };

	rings = ringbuf_create(1, RING_WORDS, RECORD_WORDS);
	ck_assert(ringbuf_claim(rings, 7, &first) && ringbuf_claim(rings, 7, &second));
	ck_assert(!ringbuf_claim(rings, 7, &third));
	ck_assert_uint_eq(first.room, RECORD_WORDS);

	size_t count = fill(first.words, 1);

	ringbuf_commit(rings, &second, 0);
	ck_assert_uint_eq(ringbuf_drain(rings, count_record, &tally), 0);
	ringbuf_commit(rings, &first, count);
	ck_assert_uint_eq(ringbuf_drain(rings, count_record, &tally), 1);
}
END_TEST

/* The kernel ticks them all at once. Their numbers are sparse, and above this machine's. */
START_TEST(every_cpu_holds_a_ring_of_its_own_at_once)
{
	static struct ringbuf_claim claims[MANY_CPUS];
	struct ringbuf_claim spare, again;
	struct tally tally = { 0 };

	rings = ringbuf_create(1, RING_WORDS, RECORD_WORDS);
	for (int i = 0; i < MANY_CPUS; i++)
		ck_assert(ringbuf_claim(rings, 8191 - 16 * i, &claims[i]));
	ck_assert(ringbuf_claim(rings, 8191, &spare));
	ck_assert(!ringbuf_claim(rings, 8191, &again));
	ringbuf_commit(rings, &spare, 0);
	for (int i = 0; i < MANY_CPUS; i++) {
		ck_assert(!ringbuf_synchronize(rings, 0));
		ringbuf_commit(rings, &claims[i], fill(claims[i].words, 1));
	}
	ck_assert(ringbuf_synchronize(rings, 0));
	ck_assert_uint_eq(ringbuf_drain(rings, count_record, &tally), MANY_CPUS);
	ck_assert_uint_eq(tally.torn, 0);
	for (int i = 0; i < MANY_CPUS; i++) {
		ck_assert(ringbuf_claim(rings, 8191 - 16 * i, &again));
		ck_assert_ptr_eq(again.words, claims[i].words);
		ringbuf_commit(rings, &again, 0);
	}
}
END_TEST

START_TEST(cpu_with_no_memory_for_a_ring_takes_a_spare_and_then_that_of_another)
{
	struct ringbuf_claim others, first, second, third;
	struct rlimit before;

	rings = ringbuf_create(1, RING_WORDS, RECORD_WORDS);
	ck_assert(ringbuf_claim(rings, 1, &others));
	ringbuf_commit(rings, &others, 0);
	getrlimit(RLIMIT_AS, &before);
	setrlimit(RLIMIT_AS, &(struct rlimit){ 0, before.rlim_max });

	bool got_two = ringbuf_claim(rings, 2, &first) && ringbuf_claim(rings, 2, &second);
	bool got_three = ringbuf_claim(rings, 2, &third);

	setrlimit(RLIMIT_AS, &before);
	ck_assert(got_two && !got_three);
	ck_assert_ptr_eq(second.words, others.words);
}
END_TEST

START_TEST(synchronize_waits_for_a_claim_and_gives_up_in_time)
{
	struct ringbuf_claim claim;

	rings = ringbuf_create(2, RING_WORDS, RECORD_WORDS);
	ck_assert(ringbuf_claim(rings, 1, &claim));
	ck_assert(!ringbuf_synchronize(rings, MILLISECOND));
	ringbuf_commit(rings, &claim, 0);
	ck_assert(ringbuf_synchronize(rings, 0));
}
END_TEST

/* A missed wake is a hang, which the test's time limit ends. */
START_TEST(filling_ring_or_earlier_wake_ends_the_wait)
{
	rings = ringbuf_create(1, RING_WORDS, RECORD_WORDS);
	ringbuf_wake(rings);
	ringbuf_wait(rings, 1000 * SECOND);

	uint64_t start = clock_ns(CLOCK_MONOTONIC);

	ck_assert(push(NO_CPU, 1));
	ringbuf_wait(rings, 5 * MILLISECOND);
	ck_assert_uint_ge(clock_ns(CLOCK_MONOTONIC) - start, 5 * MILLISECOND);
	ck_assert(push(NO_CPU, RECORD_WORDS - 1) && push(NO_CPU, RECORD_WORDS - 1));
	ringbuf_wait(rings, 1000 * SECOND);
}
END_TEST

static _Thread_local volatile unsigned nesting;
static _Atomic uint64_t offered, nested;
static _Atomic unsigned writers_done;

/* Relaxed throughout, so that only the rings order the writers and the reader. */
static void offer_record(int signo)
{
	uint64_t seed = 1 + atomic_fetch_add_explicit(&offered, 1, memory_order_relaxed);
	struct ringbuf_claim claim;

	if (!ringbuf_claim(rings, (int)(seed / 7 % 3) - 1, &claim)) {
		ringbuf_lose(rings, LOST_RECORDS, 1);
		ringbuf_lose(rings, LOST_SEEDS, seed);
		sched_yield();
		return;
	}

	size_t count = fill(claim.words, seed);

	if (signo && nesting > 0)
		atomic_fetch_add_explicit(&nested, 1, memory_order_relaxed);
	if (++nesting < MAX_NESTING && seed % 3 == 0)
		raise(SIGUSR1);
	nesting--;
	ringbuf_commit(rings, &claim, count);
}

static void *write_records(void *unused)
{
	for (int i = 0; i < RECORDS_PER_WRITER; i++)
		offer_record(0);
	atomic_fetch_add_explicit(&writers_done, 1, memory_order_relaxed);
	return unused;
}

START_TEST(many_writers_with_nested_signals_lose_nothing_uncounted)
{
	struct sigaction action = { .sa_handler = offer_record, .sa_flags = SA_NODEFER };
	pthread_t writers[WRITERS];
	struct tally tally = { 0 };

	rings = ringbuf_create(1, 64 * RING_WORDS, RECORD_WORDS);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	for (int i = 0; i < WRITERS; i++)
		ck_assert_int_eq(pthread_create(&writers[i], NULL, write_records, NULL), 0);
	for (unsigned i = 0; atomic_load_explicit(&writers_done, memory_order_relaxed) < WRITERS;
	     i++) {
		pthread_kill(writers[i % WRITERS], SIGUSR2);
		ringbuf_wait(rings, 100 * MICROSECOND);
		ringbuf_drain(rings, count_record, &tally);
	}
	for (int i = 0; i < WRITERS; i++)
		pthread_join(writers[i], NULL);
	ringbuf_drain(rings, count_record, &tally);

	ck_assert_uint_eq(tally.torn, 0);
	ck_assert_uint_eq(tally.records + ringbuf_take_lost(rings, LOST_RECORDS), offered);
	ck_assert_uint_eq(tally.seeds + ringbuf_take_lost(rings, LOST_SEEDS),
			  offered * (offered + 1) / 2);
	ck_assert_uint_gt(nested, 100);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, destroy_rings);
	tcase_add_test(tests, records_of_every_length_arrive_whole_and_in_order_over_many_laps);
	tcase_add_test(tests, full_rings_refuse_and_keep_the_oldest);
	tcase_add_test(tests, drained_ring_starts_again_at_its_first_word);
	tcase_add_test(tests, claimed_ring_is_passed_over_and_shows_nothing_until_committed);
	tcase_add_test(tests, every_cpu_holds_a_ring_of_its_own_at_once);
	tcase_add_test(tests, cpu_with_no_memory_for_a_ring_takes_a_spare_and_then_that_of_another);
	tcase_add_test(tests, synchronize_waits_for_a_claim_and_gives_up_in_time);
	tcase_add_test(tests, filling_ring_or_earlier_wake_ends_the_wait);
	tcase_add_test(tests, many_writers_with_nested_signals_lose_nothing_uncounted);
}
