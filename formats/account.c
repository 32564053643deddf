#include "formats/account.h"

#include <stdlib.h>
#include <sys/param.h>

/* A pause of the JVM, with the sum of those before it. */
struct stop {
	int64_t pid, start_ns, duration_ns, before_ns;
};

struct stops {
	struct stop *all;
	size_t count;
};

/* Of one span, in one profile. */
struct own_tally {
	int64_t sampled_ns[CAUSE_COUNT], pid;
};

/* Files are not trusted to hold times that can be added. */
static int64_t add(int64_t a, int64_t b)
{
	return __builtin_add_overflow(a, b, &a) ? INT64_MAX : a;
}

static int by_pid_and_start(const void *left, const void *right)
{
	const struct stop *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid)
		       ?: (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static struct stops list_stops(const struct pauses *pauses)
{
	struct stops stops = { .all = calloc((size_t)pauses->keys.count + 1, sizeof(*stops.all)) };

	pauses_for_each(pause, pauses)
		if (stops.all && pause->kind != PAUSE_THROTTLING && pause->count == 1)
			stops.all[stops.count++] =
				(struct stop){ pause->pid, pause->start_ns, pause->duration_ns, 0 };
	if (stops.count)
		qsort(stops.all, stops.count, sizeof(*stops.all), by_pid_and_start);
	for (size_t i = 1; i < stops.count; i++)
		stops.all[i].before_ns =
			add(stops.all[i - 1].before_ns, stops.all[i - 1].duration_ns);
	return stops;
}

/* It includes all the pauses of lower pids, which a difference cancels. */
static int64_t paused_until(const struct stops *stops, int64_t pid, int64_t time_ns)
{
	struct stop wanted = { .pid = pid, .start_ns = time_ns };
	size_t low = 0, high = stops->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (by_pid_and_start(&stops->all[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}

	const struct stop *last = low ? &stops->all[low - 1] : &(struct stop){ 0 };

	return add(last->before_ns, last->pid == pid
					    ? MIN(last->duration_ns, time_ns - last->start_ns)
					    : last->duration_ns);
}

static void count_samples(const struct profile *profile, bool is_wall, struct own_tally *own)
{
	size_t type = profile_type_named(profile, is_wall ? "wall" : "cpu");

	for (uint32_t sample = 1; type < profile->type_count && sample <= profile->samples.count;
	     sample++) {
		enum cause cause = is_wall ? cause_of(profile, sample) : CAUSE_RUNNING;
		const char *pid = profile_label_of(profile, sample, "pid")
					  ?: profile_comment_of(profile, "pid");
		int64_t number = pid ? strtoll(pid, NULL, 10) : 0;

		times_for_each(each, &profile->times, sample) {
			int64_t *sampled_ns = &own[each->span].sampled_ns[cause];

			*sampled_ns =
				add(*sampled_ns, MAX(times_weight(&profile->times, each)[type], 0));
			own[each->span].pid = number;
		}
	}
}

bool account_tally(const struct profile *profile, const uint32_t *numbers, struct tally *tallies)
{
	bool is_wall = profile_is_of_event(profile, EVENT_WALL);

	if (!is_wall && !profile_is_of_event(profile, EVENT_CPU))
		return true;

	struct own_tally *own = calloc((size_t)profile->spans.ids.count + 1, sizeof(*own));
	struct stops stops = list_stops(&profile->pauses);
	bool has_memory = own && stops.all;

	if (has_memory)
		count_samples(profile, is_wall, own);
	for (uint32_t number = profile->spans.ids.count; has_memory && number; number--) {
		const struct marked_span *span = spans_at(&profile->spans, number);
		struct tally *both = &tallies[numbers ? numbers[number] : number];
		struct tally_of_event *tally = is_wall ? &both->wall : &both->cpu;
		struct own_tally *self = &own[number], *parent = &own[span->parent];

		for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
			tally->sampled_ns[cause] =
				add(tally->sampled_ns[cause], self->sampled_ns[cause]);
			parent->sampled_ns[cause] =
				add(parent->sampled_ns[cause], self->sampled_ns[cause]);
		}
		parent->pid = parent->pid ?: self->pid;
		tally->pauses_ns = add(
			tally->pauses_ns,
			paused_until(&stops, self->pid, add(span->start_ns, span->duration_ns)) -
				paused_until(&stops, self->pid, span->start_ns));
		tally->recorded_from_ns =
			MIN(tally->recorded_from_ns ?: INT64_MAX, profile->info.time_ns);
		tally->period_ns = profile->info.period;
	}
	free(own);
	free(stops.all);
	return has_memory;
}

static double sum_of(const double *parts)
{
	double sum = 0;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sum += parts[cause];
	return sum;
}

/* Wall samples give the proportions of the time that was recorded. CPU samples give only theirs. */
struct account account_of(const struct tally *both, const struct marked_span *span)
{
	bool is_wall = false;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		is_wall |= both->wall.sampled_ns[cause] > 0;

	const struct tally_of_event *tally = is_wall ? &both->wall : &both->cpu;
	struct account account = { .unknown_ns = span->duration_ns };
	double parts[CAUSE_COUNT], recorded = (double)span->duration_ns;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		parts[cause] = (double)tally->sampled_ns[cause];

	/* A sample may be in the window after the time that it stands for. */
	double unrecorded =
		MIN((double)(tally->recorded_from_ns - span->start_ns), recorded - sum_of(parts));

	if (unrecorded > 2 * (double)tally->period_ns)
		recorded -= unrecorded;

	/* Nobody samples an unmounted virtual thread during a pause. */
	double gap = recorded - sum_of(parts);

	if (!is_wall || gap > 2 * (double)tally->period_ns)
		parts[CAUSE_PAUSED] +=
			MAX(MIN(gap, (double)tally->pauses_ns - parts[CAUSE_PAUSED]), 0);

	double sum = sum_of(parts), scale = sum > 0 && (is_wall || gap < 0) ? recorded / sum : 1;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		account.parts_ns[cause] =
			MIN((int64_t)MIN(parts[cause] * scale, 0x1p62), account.unknown_ns);
		account.unknown_ns -= account.parts_ns[cause];
	}
	/* What rounding has left. */
	for (enum cause cause = 0; account.unknown_ns <= CAUSE_COUNT && cause < CAUSE_COUNT;
	     cause++)
		if (account.parts_ns[cause]) {
			account.parts_ns[cause] += account.unknown_ns;
			account.unknown_ns = 0;
		}
	account.parts_ns[CAUSE_RUNNABLE] += account.parts_ns[CAUSE_THROTTLED];
	return account;
}

void account_add(struct account *sum, const struct account *account)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		sum->parts_ns[cause] = add(sum->parts_ns[cause], account->parts_ns[cause]);
	sum->unknown_ns = add(sum->unknown_ns, account->unknown_ns);
}

const char *account_main_cause(const struct account *account)
{
	const int64_t *parts_ns = account->parts_ns;
	enum cause largest = 0;

	for (enum cause cause = 1; cause < ACCOUNT_PARTS; cause++)
		largest = parts_ns[cause] > parts_ns[largest] ? cause : largest;
	if (account->unknown_ns > parts_ns[largest])
		return "unknown";
	if (largest == CAUSE_RUNNABLE && parts_ns[CAUSE_THROTTLED] > parts_ns[largest] / 2)
		largest = CAUSE_THROTTLED;
	return cause_table[largest].name;
}
