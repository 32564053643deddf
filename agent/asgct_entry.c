/* asgct_entry.c - the way in for other profilers. */
#include "asgct/walkers.h"
#include "include/sigwalk_asgct.h"
#include "jvm/jvm.h"
#include "os/log.h"

#include <errno.h>

int sigwalk_asgct_init(JavaVM *vm)
{
	struct error error;
	JNIEnv *jni;
	int err = jvm_connect(vm, (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK,
			      &error);
	const char *obstacle = err ? error.text : walkers_direct_obstacle();

	if (obstacle)
		log_line("cannot walk Java stacks: %s", obstacle);
	return obstacle ? -ENOTSUP : 0;
}
