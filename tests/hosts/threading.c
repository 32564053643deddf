/* Programs with short threads, many threads, or many switches between them. They print the truth.
 */
#include "tests/hosts/host.h"

#include <sched.h>

enum {
	CROWD = 5000,
	SWITCHES_IN_BATCH = 2000,
};

static _Atomic uint64_t spent_ns;

FRAME static void spend(uint64_t budget_ns)
{
	uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	burn(budget_ns);
	spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void print_spent(void)
{
	printf("truth cpuMillis %.1f\n", (double)spent_ns / MILLISECOND);
}

static void *live_briefly(void *budget_ns)
{
	spend((uintptr_t)budget_ns);
	return NULL;
}

/* The twin of ThreadChurn.java. */
static void churn(void)
{
	unsigned seed = 1;
	pthread_t batch[4];

	while (spent_ns < 12 * SECOND) {
		for (size_t i = 0; i < ARRAY_COUNT(batch); i++)
			batch[i] = spawn(live_briefly,
					 (void *)(uintptr_t)(100000 + rand_r(&seed) % 1900000), 0);
		for (size_t i = 0; i < ARRAY_COUNT(batch); i++)
			pthread_join(batch[i], NULL);
	}
	print_spent();
}

static void *run_now_and_then(void *number)
{
	unsigned seed = (unsigned)(uintptr_t)number;

	for (int i = 0; i < 4; i++) {
		sleep_for((uint64_t)(rand_r(&seed) % 2000) * MILLISECOND);
		spend(200 * MICROSECOND);
	}
	return NULL;
}

static void crowd(void)
{
	static pthread_t threads[CROWD];

	for (uintptr_t i = 0; i < CROWD; i++)
		threads[i] = spawn(run_now_and_then, (void *)i, 0);
	for (size_t i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
	print_spent();
}

static int there[2], back[2];

static void *echo(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1)
		expect(write(back[1], &byte, 1) == 1);
	return unused;
}

/* Two threads on one core pass a byte through pipes. */
static void switches(void)
{
	cpu_set_t one = { 0 };
	uint64_t count = 0;
	char byte = 0;

	CPU_SET(sched_getcpu(), &one);
	expect(sched_setaffinity(0, sizeof(one), &one) == 0 && pipe(there) == 0 && pipe(back) == 0);

	pthread_t other = spawn(echo, NULL, 0);
	uint64_t start = clock_ns(CLOCK_MONOTONIC) + 300 * MILLISECOND, first = 0, now = 0;

	while (now < start + 500 * MILLISECOND) {
		for (int i = 0; i < SWITCHES_IN_BATCH; i += 2)
			expect(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
		now = clock_ns(CLOCK_MONOTONIC);
		count += first ? SWITCHES_IN_BATCH : 0;
		first = first ?: now >= start ? now : 0;
	}
	close(there[1]);
	pthread_join(other, NULL);
	printf("truth switch %.1f\n", (double)(now - first) / (double)count);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "churn", churn },
		{ "crowd", crowd },
		{ "switches", switches },
	};

	return run_scenario(argv[argc > 0], scenarios, ARRAY_COUNT(scenarios));
}
