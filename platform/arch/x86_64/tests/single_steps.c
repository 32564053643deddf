/* An agent that now and then runs a thread one instruction at a time, and walks its stack at each.
 *
 * A frame can only appear at its method's start, and frames come and go one by one. So a walk that
 * drops or invents a frame at even one instruction shows beside its neighbours. */
#include "jvm/jvm.h"
#include "jvm/stubs.h"
#include "walker/hotspot/blob.h"
#include "walker/hotspot/peek.h"
#include "walker/state.h"

#include <jvmti.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum {
	STEPS_IN_A_RUN = 500,
	PERIOD_MICROSECONDS = 8000,
	MAX_FRAMES = 64,
	MAX_WALK_STEPS = 4 * MAX_FRAMES,
	MAX_REPORTS = 12,
	TRAP_FLAG = 1 << 8,
};

/* Physical Java frames, innermost first. */
struct snapshot {
	uintptr_t pc, methods[MAX_FRAMES];
	unsigned count;
	bool is_whole, is_broken, is_replacing_frames, top_has_begun;
};

static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned steps_left;
static atomic_flag is_taken = ATOMIC_FLAG_INIT;
static struct snapshot previous;
static unsigned long compared, broken, leaps;

static bool has_begun(struct guard *guard, const struct found *found, uintptr_t pc)
{
	if (found->kind == FOUND_INTERPRETED)
		return found->bci > 0;
	return blob_kind_of(guard, found->blob) == BLOB_NMETHOD &&
	       pc > blob_frame_complete(guard, found->blob);
}

static void take_snapshot(const ucontext_t *context, struct snapshot *snapshot)
{
	struct found found;
	struct walk walk;

	walk_start_unclaimed(&walk, context, &context->uc_sigmask);
	*snapshot =
		(struct snapshot){ .pc = walk.frame.pc, .is_replacing_frames = walk.deopt_array };
	for (unsigned i = 0;
	     !walk.ended && !walk.gap && snapshot->count < MAX_FRAMES && i < MAX_WALK_STEPS; i++) {
		uintptr_t pc = walk.frame.pc;

		walk_step(&walk, &found, 1);
		snapshot->is_replacing_frames |=
			found.kind == FOUND_STUB && range_holds(hotspot.thaw_stubs, pc);
		if (found.kind != FOUND_INTERPRETED && found.kind != FOUND_COMPILED)
			continue;
		if (snapshot->count == 0)
			snapshot->top_has_begun = has_begun(&walk.guard, &found, pc);
		snapshot->methods[snapshot->count++] =
			found.blob ? peek(&walk.guard, found.blob + hotspot.nmethod.method)
				   : found.method;
	}
	snapshot->is_broken = walk.gap;
	snapshot->is_whole = walk.ended && !walk.gap;
}

static bool is_beneath(const struct snapshot *inner, const struct snapshot *outer, unsigned extra)
{
	return inner->count == outer->count + extra &&
	       memcmp(inner->methods + extra, outer->methods, outer->count * sizeof(uintptr_t)) ==
		       0;
}

/* A method handle's stub gives way to its target, so one frame may also replace another. */
static bool follows(const struct snapshot *now, const struct snapshot *before)
{
	if (is_beneath(now, before, 0) || is_beneath(before, now, 1))
		return true;
	return !now->top_has_begun &&
	       (is_beneath(now, before, 1) ||
		(now->count == before->count && memcmp(now->methods + 1, before->methods + 1,
						       (now->count - 1) * sizeof(uintptr_t)) == 0));
}

static void describe(const struct snapshot *snapshot)
{
	struct guard guard = { 0 };
	uintptr_t blob = blob_find(&guard, snapshot->pc);
	char name[64] = "native code";

	if (blob)
		stubs_name(snapshot->pc, peek(&guard, blob + hotspot.blob.name), name,
			   sizeof(name));
	fprintf(stderr, " [%u frames in %s, before the bytes %016lx]", snapshot->count, name,
		__builtin_bswap64(peek(&guard, snapshot->pc)));
}

static void report(const char *what, unsigned long *count, const struct snapshot *now)
{
	if ((*count)++ >= MAX_REPORTS)
		return;
	fputs(what, stderr);
	describe(&previous);
	describe(now);
	fputc('\n', stderr);
}

static void on_step(int signo, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;
	struct snapshot now;

	(void)signo;
	(void)info;
	/* A new thread inherits the flag. */
	if (steps_left == 0) {
		context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
		return;
	}
	take_snapshot(context, &now);
	if (now.is_broken && !previous.is_broken)
		report("broken", &broken, &now);
	if (now.is_whole && previous.is_whole && !now.is_replacing_frames &&
	    !previous.is_replacing_frames) {
		compared++;
		if (!follows(&now, &previous))
			report("leap", &leaps, &now);
	}
	previous = now;
	if (--steps_left == 0) {
		context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
		atomic_flag_clear(&is_taken);
	}
}

static void on_tick(int signo, siginfo_t *info, void *argument)
{
	ucontext_t *context = argument;

	(void)signo;
	(void)info;
	if (!hotspot_reached(HOTSPOT_OBJECTS) ||
	    !range_holds(hotspot.code, frame_interrupted(context).pc) ||
	    atomic_flag_test_and_set(&is_taken))
		return;
	previous = (struct snapshot){ 0 };
	steps_left = STEPS_IN_A_RUN;
	context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_RESTART };
	const struct timeval period = { .tv_usec = PERIOD_MICROSECONDS };
	struct error error;

	(void)options;
	(void)reserved;
	sigaddset(&action.sa_mask, SIGPROF);
	sigaction(SIGTRAP, &action, NULL);
	action.sa_sigaction = on_tick;
	sigaction(SIGPROF, &action, NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ period, period }, NULL);
	return jvm_connect(vm, false, &error) == 0 ? JNI_OK : JNI_ERR;
}

JNIEXPORT void JNICALL Agent_OnUnload(JavaVM *vm)
{
	(void)vm;
	printf("truth compared %lu\ntruth broken %lu\ntruth leaps %lu\n", compared, broken, leaps);
	fflush(stdout);
}
