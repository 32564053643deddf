#include "jvm/trial.h"

#include "jvm/lookup.h"
#include "platform/arch/emulate.h"
#include "platform/os/clock.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/openj9/body.h"
#include "walker/openj9/method.h"
#include "walker/openj9/steps.h"
#include "walker/state.h"

#include <errno.h>
#include <stdio.h>

/* A JVM that only interprets never gets further. */
#define LONGEST_TRIAL (200 * MILLISECOND)

__asm__(".pushsection .rodata\n"
	"trial_class: .incbin \"sigwalk/Trial.class\"\n"
	"trial_class_end:\n"
	".popsection");
__attribute__((visibility("hidden"))) extern const jbyte trial_class[], trial_class_end[];

enum {
	TRIAL_METHODS = 4, /* the frames that are left if a JIT turns its recursion into a loop */
	TRIAL_FRAMES = 6   /* of Trial.java, with the native one */
};

static struct {
	unsigned agreed, differed, inlined;
	jvmtiEnv *jvmti;
} walks;

/* The JVM's names for the frames, innermost first. */
struct expected {
	JNIEnv *jni;
	jobjectArray methods;
	jsize count, matched; /* -1 until the native method itself has been passed */
};

static bool is_next(struct expected *expected, struct guard *guard, uintptr_t method, int bci)
{
	JNIEnv *jni = expected->jni;
	char name[32] = "compare";

	if (expected->matched >= expected->count)
		return false;
	if (expected->matched >= 0) {
		jstring text =
			(*jni)->GetObjectArrayElement(jni, expected->methods, expected->matched);

		(*jni)->GetStringUTFRegion(jni, text, 0, (*jni)->GetStringLength(jni, text), name);
		name[(*jni)->GetStringUTFLength(jni, text)] = '\0';
		if (!method_invokes_at(guard, method, bci))
			return false;
	}
	expected->matched++;
	return method_is_named(guard, method, name);
}

static bool are_next(struct expected *expected, struct guard *guard, const struct found *found)
{
	struct scope_desc scope = { .parent = found->scope };

	if (found->kind == FOUND_INTERPRETED)
		return is_next(expected, guard, found->method, found->bci);
	if (found->kind != FOUND_COMPILED)
		return false;
	if (!found->scope)
		return is_next(expected, guard, peek(guard, found->blob + hotspot.nmethod.method),
			       -1);
	do {
		if (!scope_desc_at(guard, found->blob, scope.parent, &scope) ||
		    !is_next(expected, guard, scope.method, scope.bci))
			return false;
		walks.inlined += scope.parent != 0;
	} while (scope.parent);
	return true;
}

static void JNICALL compare(JNIEnv *jni, jclass class, jobjectArray methods)
{
	struct expected expected = { jni, methods, (*jni)->GetArrayLength(jni, methods), -1 };
	struct found found;
	struct walk walk;
	bool agrees = true;

	(void)class;
	walk_start_unclaimed(&walk, NULL, &(sigset_t){ 0 });
	while (agrees && expected.matched < expected.count) {
		agrees = !walk.ended;
		if (agrees)
			walk_step(&walk, &found, 1);
		agrees = agrees && !walk.gap && are_next(&expected, &walk.guard, &found);
	}
	if (agrees && walk.frame.pc == hotspot.call_stub_return)
		walks.agreed++;
	else
		walks.differed++;
}

/* Returns its method `run`, or NULL. */
static jmethodID load_class(JNIEnv *jni, jobject loader, void *compare_fn, jclass *class)
{
	const JNINativeMethod native = { "compare", "([Ljava/lang/String;)V", compare_fn };

	*class = (*jni)->DefineClass(jni, "sigwalk/Trial", loader, trial_class,
				     (jsize)(trial_class_end - trial_class));

	jmethodID run = lookup_threw(jni) ? NULL : lookup_static_method(jni, *class, "run", "()V");

	return run && (*jni)->RegisterNatives(jni, *class, &native, 1) == JNI_OK ? run : NULL;
}

static int judge(const char *vm, struct error *error)
{
	if (walks.agreed && !walks.differed)
		return 0;
	return error_set(error, ENOTSUP, "%s %s", vm,
			 walks.differed ? "its stacks differ from the direct walker's"
					: "the direct walker could not be tried on it");
}

int trial_run(JNIEnv *jni, struct error *error)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_TRIAL;
	jclass class;
	jmethodID run = load_class(jni, NULL, compare, &class);
	char vm[64];

	if (run)
		do
			(*jni)->CallStaticVoidMethod(jni, class, run);
		while (!lookup_threw(jni) && !walks.differed && !walks.inlined &&
		       clock_ns(CLOCK_MONOTONIC) < deadline_ns);
	lookup_threw(jni);
	snprintf(vm, sizeof(vm), "HotSpot %d is newer than this sigwalk, and", hotspot.version);
	return judge(vm, error);
}

struct reported {
	jvmtiFrameInfo frames[TRIAL_FRAMES];
	jint count, matched;
};

/* The first frame is the native method's, and has no bytecode. */
static bool matches_next(struct reported *reported, struct guard *guard, uintptr_t method, int bci)
{
	const jvmtiFrameInfo *frame = &reported->frames[reported->matched];

	return reported->matched < reported->count &&
	       (reported->matched++ == 0 || bci == frame->location) &&
	       openj9_method_id(guard, method) == (uintptr_t)frame->method;
}

/* Under -Xjit:count=0 even a new class is compiled. */
static bool matches_found(struct reported *reported, struct guard *guard, const struct found *found)
{
	if (found->kind != FOUND_BODY)
		return found->kind != FOUND_INTERPRETED ||
		       matches_next(reported, guard, found->method, found->bci);

	struct body_scope scope = {
		.parent = body_position_at(guard, found->blob, found->pc, true).position
	};

	while (scope.parent)
		if (!body_scope_at(guard, found->blob, scope.parent, &scope) ||
		    !matches_next(reported, guard, scope.method, scope.bci))
			return false;
	return true;
}

/* Up to the call from C, which must lead to a return address. */
static void JNICALL compare_on_openj9(JNIEnv *jni, jclass class, jobjectArray methods)
{
	struct reported reported = { 0 };
	struct walk walk = { 0 };
	struct found found;
	bool agrees = true;

	(void)class;
	(void)methods;
	(*walks.jvmti)
		->GetStackTrace(walks.jvmti, NULL, 0, TRIAL_FRAMES, reported.frames,
				&reported.count);
	walk.native = (struct native_cursor){ &walk.guard, .unclaimed = true };
	openj9_start(&walk, (uintptr_t)jni);
	while (agrees && !walk.ended && walk.openj9.place != OPENJ9_IN_NATIVE) {
		walk_step(&walk, &found, 1);
		agrees = matches_found(&reported, &walk.guard, &found);
	}
	if (agrees && reported.matched >= TRIAL_METHODS && !walk.ended &&
	    code_follows_call(&walk.guard, walk.frame.pc, &(uintptr_t){ 0 }))
		walks.agreed++;
	else
		walks.differed++;
}

int trial_run_on_openj9(jvmtiEnv *jvmti, JNIEnv *jni, struct error *error)
{
	/* Under -Xcheck:jni, OpenJ9 aborts if a class is defined with no loader. */
	jclass loaders = lookup_class(jni, "java/security/SecureClassLoader"), class;
	jmethodID create = lookup_method(jni, loaders, "<init>", "(Ljava/lang/ClassLoader;)V");
	jobject loader = create ? (*jni)->NewObject(jni, loaders, create, NULL) : NULL;
	jmethodID run = lookup_threw(jni) || !loader
				? NULL
				: load_class(jni, loader, compare_on_openj9, &class);

	walks.jvmti = jvmti;
	if (run)
		(*jni)->CallStaticVoidMethod(jni, class, run);
	lookup_threw(jni);
	return judge("this is OpenJ9, and", error);
}
