#include "jvm/trial.h"

#include "jvm/lookup.h"
#include "platform/os/clock.h"
#include "walker/hotspot/method.h"
#include "walker/hotspot/nmethod.h"
#include "walker/hotspot/peek.h"
#include "walker/state.h"

#include <errno.h>

/* A JVM that only interprets never gets further. */
#define LONGEST_TRIAL (200 * MILLISECOND)

__asm__(".pushsection .rodata\n"
	"trial_class: .incbin \"sigwalk/Trial.class\"\n"
	"trial_class_end:\n"
	".popsection");
__attribute__((visibility("hidden"))) extern const jbyte trial_class[], trial_class_end[];

static struct {
	unsigned agreed, differed, inlined;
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

int trial_run(JNIEnv *jni, struct error *error)
{
	const JNINativeMethod native = { "compare", "([Ljava/lang/String;)V", compare };
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_TRIAL;
	jclass class = (*jni)->DefineClass(jni, "sigwalk/Trial", NULL, trial_class,
					   (jsize)(trial_class_end - trial_class));
	jmethodID run = lookup_threw(jni) ? NULL : lookup_static_method(jni, class, "run", "()V");

	if (run && (*jni)->RegisterNatives(jni, class, &native, 1) == JNI_OK)
		do
			(*jni)->CallStaticVoidMethod(jni, class, run);
		while (!lookup_threw(jni) && !walks.differed && !walks.inlined &&
		       clock_ns(CLOCK_MONOTONIC) < deadline_ns);
	lookup_threw(jni);
	if (walks.agreed && !walks.differed)
		return 0;
	return error_set(error, ENOTSUP, "HotSpot %d is newer than this sigwalk, and %s",
			 hotspot.version,
			 walks.differed ? "its stacks differ from the direct walker's"
					: "the direct walker could not be tried on it");
}
