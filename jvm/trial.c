#include "jvm/trial.h"

#include "jvm/lookup.h"
#include "platform/arch/emulate.h"
#include "platform/os/clock.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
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
	TRIAL_FRAMES = 6 /* of Trial.java, with the native one */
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

/* Up to the call from C. The class is new, so its methods are interpreted. */
static void JNICALL compare_on_openj9(JNIEnv *jni, jclass class, jobjectArray methods)
{
	jvmtiFrameInfo frames[TRIAL_FRAMES];
	struct walk walk = { 0 };
	struct found found;
	jint count = 0, matched = 0;

	(void)class;
	(void)methods;
	(*walks.jvmti)->GetStackTrace(walks.jvmti, NULL, 0, TRIAL_FRAMES, frames, &count);
	walk.native = (struct native_cursor){ &walk.guard, .unclaimed = true };
	openj9_start(&walk, (uintptr_t)jni);
	for (; matched < count; matched++) {
		walk_step(&walk, &found, 1);
		if (walk.ended || found.kind != FOUND_INTERPRETED ||
		    (matched && found.bci != frames[matched].location) ||
		    openj9_method_id(&walk.guard, found.method) !=
			    (uintptr_t)frames[matched].method)
			break;
	}
	/* The way back to C must lead to a return address. */
	while (matched == TRIAL_FRAMES && !walk.ended && walk.openj9.place == OPENJ9_AT_ANCHOR)
		walk_step(&walk, &found, 1);
	if (matched == TRIAL_FRAMES && !walk.ended &&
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
