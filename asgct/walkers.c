#include "asgct/walkers.h"

#include "asgct/call.h"
#include "asgct/helper.h"
#include "platform/os/log.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *_Atomic direct_obstacle;
static atomic_bool avoids_asgct;

static void wake_consumer(void)
{
	if (sampler_shared.rings)
		ringbuf_wake(sampler_shared.rings);
}

void walkers_connect(JavaVM *vm, bool running)
{
	helper_connect(vm, running, wake_consumer);
	wake_consumer();
}

void walkers_rule_out_direct(const char *reason)
{
	static atomic_flag taken = ATOMIC_FLAG_INIT;
	static struct error kept;

	if (atomic_flag_test_and_set(&taken))
		return;
	snprintf(kept.text, sizeof(kept.text), "%s", reason);
	direct_obstacle = kept.text;
	wake_consumer();
}

void walkers_avoid_asgct(void)
{
	avoids_asgct = true;
}

const char *walkers_direct_obstacle(void)
{
	return direct_obstacle;
}

void walkers_set_own_env(JNIEnv *jni)
{
	thread_word_set(&call_shared.own_env, jni, NULL);
}

static enum walker choose(enum walker wanted)
{
	if (!helper_has_vm() || wanted == WALKER_DIRECT ||
	    (wanted == WALKER_AUTO && !direct_obstacle))
		return WALKER_DIRECT;
	return wanted == WALKER_JVMTI || (wanted == WALKER_AUTO && avoids_asgct) ||
			       helper_asgct_obstacle()
		       ? WALKER_JVMTI
		       : WALKER_ASGCT;
}

static bool is_on(const struct sampler_config *config)
{
	return config->cpu_interval_ns || config->wall_interval_ns;
}

static bool is_news(struct walkers *walkers, enum walker walker)
{
	bool told = walkers->told & 1U << walker;

	walkers->told |= 1U << walker;
	return !told;
}

static void explain_choice(struct walkers *walkers)
{
	enum walker wanted = walkers->wanted, in_use = walkers->in_use;

	if (wanted == WALKER_DIRECT && direct_obstacle && is_news(walkers, in_use))
		log_line("no Java frames with walker=direct: %s", direct_obstacle);
	else if (wanted == WALKER_AUTO && in_use == WALKER_ASGCT && is_news(walkers, in_use))
		log_line("using walker=asgct: %s", direct_obstacle);
	else if (wanted != WALKER_JVMTI && in_use == WALKER_JVMTI && is_news(walkers, in_use))
		log_line("using walker=jvmti, which sees threads only at safepoints: %s",
			 wanted == WALKER_AUTO && avoids_asgct ? direct_obstacle
							       : helper_asgct_obstacle());
}

static int apply(struct walkers *walkers, struct sampler_config config, enum walker wanted,
		 struct error *error)
{
	enum walker chosen = choose(wanted);
	struct sampler_config signals = config;
	struct polling_config polling = { 0 };
	int err = chosen != WALKER_DIRECT && is_on(&config) ? helper_start() : 0;

	if (err)
		return error_set(error, -err, "cannot start a thread: %s", strerror(-err));
	/* AsyncGetCallTrace would have to wake a sleeper. */
	if (chosen == WALKER_ASGCT) {
		polling = (struct polling_config){ 0, config.wall_interval_ns, config.depth };
		signals.walk = asgct_walk;
		signals.wall_interval_ns = 0;
	}
	if (chosen == WALKER_JVMTI) {
		polling = (struct polling_config){ config.cpu_interval_ns, config.wall_interval_ns,
						   config.depth };
		signals.cpu_interval_ns = signals.wall_interval_ns = 0;
	}
	err = sampler_configure(walkers->sampler, &signals, error);
	if (err)
		return err;
	if (helper_has_vm())
		helper_poll(polling);
	walkers->config = config;
	walkers->wanted = wanted;
	walkers->in_use = chosen;
	return 0;
}

int walkers_configure(struct walkers *walkers, const struct sampler_config *config,
		      enum walker wanted, struct error *error)
{
	if (wanted == WALKER_DIRECT && direct_obstacle && is_on(config) && !is_on(&walkers->config))
		return error_set(error, ENOTSUP, "walker=direct cannot be used: %s",
				 direct_obstacle);
	return apply(walkers, *config, wanted, error);
}

void walkers_maintain(struct walkers *walkers)
{
	struct error error;

	if (!is_on(&walkers->config))
		return;
	if (choose(walkers->wanted) != walkers->in_use &&
	    apply(walkers, walkers->config, walkers->wanted, &error) &&
	    is_news(walkers, WALKER_AUTO))
		log_line("no Java frames: %s", error.text);
	explain_choice(walkers);
}
