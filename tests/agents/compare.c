/* The native methods of WalkProbe, which compare sigwalk's public walker with JVMTI's
 * GetStackTrace. The counts are printed as `truth NAME VALUE`. */
#include "api/include/sigwalk_asgct.h"

#include "platform/base/hash.h"

#include <errno.h>
#include <jvmti.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	MAX_FRAMES = 1024,
	SEEN_BITS = 1 << 24,
	MAX_COMPLAINTS = 5,
	SIGNAL_EVERY = 16,
	NATIVE_LINENO = -3
};

struct stack {
	int count, outcome;
	struct sigwalk_frame frames[MAX_FRAMES];
};

struct truth {
	jint count;
	jvmtiFrameInfo frames[MAX_FRAMES];
};

static jvmtiEnv *jvmti;
static atomic_long probes, distinct, different, broken, moving, from_signals, deoptimized;
static atomic_long kinds[SIGWALK_FRAME_GAP + 1];
static _Atomic uint8_t seen[SEEN_BITS / 8];
static _Thread_local struct stack *for_handler;

/* Keeps the Java frames, and counts all kinds. Part of the way up, it goes on with a copy of the
 * iterator. */
static void walk(void *ucontext, unsigned flags, struct stack *stack)
{
	struct sigwalk_frames first, copy, *frames = &first;
	struct sigwalk_frame frame;

	stack->count = 0;
	sigwalk_frames_begin(frames, ucontext, flags);
	while (stack->count < MAX_FRAMES &&
	       (stack->outcome = sigwalk_frames_next(frames, &frame)) == 1) {
		kinds[frame.kind]++;
		if (frame.kind <= SIGWALK_FRAME_JNI)
			stack->frames[stack->count++] = frame;
		if (stack->count == 3 && frames == &first) {
			copy = first;
			first = (struct sigwalk_frames){ 0 };
			frames = &copy;
		}
	}
}

static void on_signal(int signo, siginfo_t *info, void *ucontext)
{
	(void)signo;
	(void)info;
	walk(ucontext, from_signals++ % 2 ? SIGWALK_FRAMES_NATIVE : 0, for_handler);
}

static void print_frame(const char *who, jmethodID method, long bci)
{
	char *name = NULL;

	(*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL);
	fprintf(stderr, "  %s %s at %ld\n", who, name ? name : "?", bci);
}

static bool is_frame(const jvmtiFrameInfo *frame, jmethodID method, jint bci)
{
	return frame->method == method && frame->location == bci;
}

static int frames_in_common(const struct truth *truth, const struct stack *stack)
{
	int i = 0;

	while (i < truth->count && i < stack->count &&
	       is_frame(&truth->frames[i], stack->frames[i].method, stack->frames[i].bci))
		i++;
	return i;
}

static void complain(const char *what, const struct truth *truth, const struct stack *stack)
{
	int common = frames_in_common(truth, stack);

	if (different++ >= MAX_COMPLAINTS)
		return;
	fprintf(stderr, "%s differs: outcome %d, %d frames for JVMTI's %d, %d in common\n", what,
		stack->outcome, stack->count, truth->count, common);
	if (common < truth->count)
		print_frame("JVMTI:", truth->frames[common].method, truth->frames[common].location);
	if (common < stack->count)
		print_frame("ours:", stack->frames[common].method, stack->frames[common].bci);
}

/* True if the walk reached the root. One that did not must still be right as far as it went. */
static bool check_iterator(const char *what, const struct truth *truth, const struct stack *stack)
{
	bool same = frames_in_common(truth, stack) == stack->count &&
		    (stack->outcome || stack->count == truth->count);

	if (!same)
		complain(what, truth, stack);
	moving += stack->outcome == SIGWALK_GC_ACTIVE;
	broken += stack->outcome != 0 && stack->outcome != SIGWALK_GC_ACTIVE;
	return same && stack->outcome == 0;
}

static bool call_trace_agrees(const struct truth *truth, jint depth)
{
	struct sigwalk_call_frame frames[MAX_FRAMES];
	struct sigwalk_call_trace trace = { .frames = frames };

	sigwalk_async_get_call_trace(&trace, depth, NULL);
	for (int i = 0; i < trace.num_frames; i++)
		if (frames[i].method_id != truth->frames[i].method ||
		    frames[i].lineno != (truth->frames[i].location < 0 ? NATIVE_LINENO
								       : truth->frames[i].location))
			return false;
	return trace.num_frames == (depth < truth->count ? depth : truth->count) ||
	       trace.num_frames == SIGWALK_GC_ACTIVE;
}

static bool caller_agrees(const struct truth *truth, jint depth)
{
	struct sigwalk_frame frame;
	int found = sigwalk_frames_caller(NULL, (unsigned)depth, &frame);

	if (found != (depth < truth->count))
		return found == SIGWALK_GC_ACTIVE;
	return !found || is_frame(&truth->frames[depth], frame.method, frame.bci);
}

/* Hashes may collide, so this can only count too few. */
static void count_if_new(const struct truth *truth)
{
	uint64_t hash = 0;

	for (int i = 0; i < truth->count; i++)
		hash = hash_word(hash_word(hash, (uintptr_t)truth->frames[i].method),
				 (uint64_t)truth->frames[i].location);

	uint8_t bit = 1 << hash % 8;

	distinct += !(atomic_fetch_or(&seen[hash % SEEN_BITS / 8], bit) & bit);
}

/* JVMTI goes first, and so creates the ids. */
static void compare(struct stack *stack)
{
	long serial = probes++;
	struct truth truth;

	if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, MAX_FRAMES, truth.frames, &truth.count))
		abort();
	if (serial % SIGNAL_EVERY == 0) {
		for_handler = stack;
		raise(SIGUSR1);
		check_iterator("the walk from a signal", &truth, stack);
	}
	errno = EDOM;
	walk(NULL, 0, stack);
	if (errno != EDOM)
		complain("errno", &truth, stack);
	if (!check_iterator("the iterator", &truth, stack))
		return;
	count_if_new(&truth);

	jint depth = (jint)(serial % (truth.count + 2));

	if (serial % 2 ? !call_trace_agrees(&truth, depth) : !caller_agrees(&truth, depth))
		complain(serial % 2 ? "the call trace" : "the caller", &truth, stack);
}

JNIEXPORT jboolean JNICALL Java_WalkProbe_probe(JNIEnv *jni, jclass class)
{
	struct stack stack;

	(void)jni;
	(void)class;
	stack.count = stack.outcome = 0;
	compare(&stack);
	return stack.count > 1 && stack.frames[1].kind == SIGWALK_FRAME_COMPILED;
}

JNIEXPORT jboolean JNICALL Java_WalkProbe_callerHasId(JNIEnv *jni, jclass class)
{
	struct sigwalk_frame caller;

	(void)jni;
	(void)class;
	if (sigwalk_frames_caller(NULL, 1, &caller) != 1)
		abort();
	return caller.method != NULL;
}

JNIEXPORT void JNICALL Java_WalkProbe_callBack(JNIEnv *jni, jclass class, jobject runnable)
{
	jclass type = (*jni)->GetObjectClass(jni, runnable);

	(void)class;
	(*jni)->CallVoidMethod(jni, runnable, (*jni)->GetMethodID(jni, type, "run", "()V"));
}

/* Deoptimising a frame changes its return address. */
JNIEXPORT void JNICALL Java_WalkProbe_redefine(JNIEnv *jni, jclass class, jclass target,
					       jbyteArray file)
{
	static struct stack before, after;
	jbyte *bytes = (*jni)->GetByteArrayElements(jni, file, NULL);
	jvmtiClassDefinition definition = { target, (*jni)->GetArrayLength(jni, file),
					    (unsigned char *)bytes };

	(void)class;
	compare(&before);
	if ((*jvmti)->RedefineClasses(jvmti, 1, &definition) != JVMTI_ERROR_NONE)
		abort();
	(*jni)->ReleaseByteArrayElements(jni, file, bytes, JNI_ABORT);
	compare(&after);
	for (int i = 0; i < before.count; i++)
		deoptimized += before.frames[i].kind == SIGWALK_FRAME_COMPILED &&
			       before.frames[i].pc != after.frames[i].pc;
}

JNIEXPORT void JNICALL Java_WalkProbe_report(JNIEnv *jni, jclass class)
{
	static const char *const names[] = { NULL,  "interpreted", "compiled", "inlined",
					     "jni", "stub",	   "native",   "gap" };

	(void)jni;
	(void)class;
	printf("truth probes %ld\ntruth distinct %ld\ntruth different %ld\ntruth broken %ld\n",
	       probes, distinct, different, broken);
	printf("truth moving %ld\ntruth deoptimized %ld\n", moving, deoptimized);
	for (int kind = SIGWALK_FRAME_INTERPRETED; kind <= SIGWALK_FRAME_GAP; kind++)
		printf("truth %s %ld\n", names[kind], kinds[kind]);
	fflush(stdout);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	struct sigwalk_frame frame;

	(void)options;
	(void)reserved;
	/* The fault signals too, as many a profiler does. */
	sigfillset(&action.sa_mask);
	sigaction(SIGUSR1, &action, NULL);
	if (sigwalk_frames_caller(NULL, 0, &frame) != SIGWALK_NOT_READY ||
	    sigwalk_asgct_init(vm) != 0 ||
	    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return JNI_ERR;
	return (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){ .can_redefine_classes = 1 })
		       ? JNI_ERR
		       : JNI_OK;
}
