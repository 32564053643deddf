/* cpu.c - the cpu event: ticks of each thread's CPU clock, and the time that no tick covered. */
#include "asgct/polling.h"
#include "consumer/consumer.h"
#include "consumer/events/sources.h"
#include "consumer/track.h"
#include "platform/os/clock.h"

struct cpu_state {
	uint64_t remainder_ns; /* unsampled, and less than one interval */
	uint64_t round_at_ns;
};

static void ask_for_signals(struct sampler_config *signals, uint64_t interval)
{
	signals->cpu_interval_ns = interval;
}

static void add_unsampled(struct track *track, uint64_t cpu_ns, uint64_t since_ns)
{
	struct cpu_state *state = track->state;
	uint64_t period = track->period;

	track->consumer->counters.unsampled_ns += cpu_ns;
	track_spread(track, "[unsampled]", (state->remainder_ns + cpu_ns) / period, since_ns);
	state->remainder_ns = (state->remainder_ns + cpu_ns) % period;
}

static void after_round(struct track *track)
{
	struct cpu_state *state = track->state;
	uint64_t cpu_ns = sampler_take_unsampled_ns(&track->consumer->sampler, false);

	add_unsampled(track, cpu_ns + polling_take_unsampled_ns(), state->round_at_ns);
	state->round_at_ns = clock_ns(CLOCK_MONOTONIC);
}

/* The little that is left may come from any time since the last checkpoint. */
static void before_checkpoint(struct track *track, struct writer *comments)
{
	struct sampler *sampler = &track->consumer->sampler;

	add_unsampled(track, sampler_take_unsampled_ns(sampler, true), 0);
	track_comment(comments, "engine", sampler->config.engine == ENGINE_PERF ? "perf" : "timer");
}

const struct source cpu_source = {
	.state_size = sizeof(struct cpu_state),
	.ask_for_signals = ask_for_signals,
	.after_round = after_round,
	.before_checkpoint = before_checkpoint,
};
