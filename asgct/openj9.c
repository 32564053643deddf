#include "asgct/openj9.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	/* Before it, a handler could spin for ever. */
	FIRST_SAFE_RELEASE = 51
};

/* The number after `text` in a property: zero if none follows, -1 if the text is not there. */
static long number_after(jvmtiEnv *jvmti, const char *key, const char *text)
{
	char *value;

	if ((*jvmti)->GetSystemProperty(jvmti, key, &value) != JVMTI_ERROR_NONE)
		return -1;

	const char *found = strstr(value, text);
	long number = found ? strtol(found + strlen(text), NULL, 10) : -1;

	(*jvmti)->Deallocate(jvmti, (unsigned char *)value);
	return number;
}

/* "Eclipse OpenJ9 VM", or "IBM J9 VM". */
bool openj9_is_running(jvmtiEnv *jvmti)
{
	return number_after(jvmti, "java.vm.name", "J9 VM") >= 0;
}

/* "openj9-0.51.0", or "25+36-openj9-0.55.0". A development build names no release. */
static bool is_recent(jvmtiEnv *jvmti)
{
	return number_after(jvmti, "java.vm.version", "openj9-") > 0 ||
	       number_after(jvmti, "java.vm.version", "openj9-0.") >= FIRST_SAFE_RELEASE;
}

/* Under -Xrs and -Xrs:sync, wherever they were given, its port library installs no handler. The
 * kernel is asked, because a signal-chaining library would hide the VM's handler from sigaction. */
static bool handles_faults(void)
{
	struct {
		void *handler;
		uint64_t flags, restorer, mask;
	} action;
	Dl_info library;

	return syscall(SYS_rt_sigaction, SIGSEGV, NULL, &action, sizeof(action.mask)) == 0 &&
	       dladdr(action.handler, &library) && strstr(library.dli_fname, "libj9prt");
}

const char *openj9_obstacle(jvmtiEnv *jvmti)
{
	if (!is_recent(jvmti))
		return "AsyncGetCallTrace needs OpenJ9 0.51 or later";
	if (!handles_faults())
		return "AsyncGetCallTrace needs OpenJ9's own SIGSEGV handler, which -Xrs turns off";
	return NULL;
}
