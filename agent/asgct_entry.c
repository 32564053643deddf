/* asgct_entry.c - the way in for other profilers. */
#include "agent/calls.h"
#include "api/include/sigwalk_asgct.h"
#include "asgct/walkers.h"
#include "jvm/jvm.h"

#include <errno.h>

int sigwalk_asgct_init(JavaVM *vm)
{
	struct error error;
	JNIEnv *jni;
	int err = jvm_connect(vm, (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK,
			      &error);
	const char *obstacle = err ? error.text : walkers_direct_obstacle();
	struct error refusal;

	if (!obstacle)
		return 0;
	return calls_report(error_set(&refusal, ENOTSUP, "cannot walk Java stacks: %s", obstacle),
			    &refusal);
}
