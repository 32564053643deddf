#include "agent/launcher.h"

#include "agent/calls.h"
#include "agent/preload.h"
#include "jvm/discovery.h"
#include "jvm/jvm.h"
#include "platform/os/imports.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef jint create_fn(JavaVM **, void **, JavaVMInitArgs *);

static void *(*libc_dlsym)(void *, const char *) = dlsym;
static create_fn *create_vm;
static atomic_bool has_added_agent;

/* No agent flag, which HotSpot refuses while it writes a class archive. */
static jint create_hotspot(JavaVM **vm, void **jni, JavaVMInitArgs *arguments)
{
	struct error error;

	discovery_leave_to_creator();

	jint result = create_vm(vm, jni, arguments);

	if (result == JNI_OK) {
		calls_report(jvm_connect(*vm, true, &error), &error);
		preload_on_jvm();
	}
	return result;
}

/* Other JVMs give an agent all that it needs only at their start. */
static jint create_with_agent(JavaVM **vm, void **jni, JavaVMInitArgs *arguments)
{
	JavaVMInitArgs longer = *arguments;
	size_t count = (size_t)longer.nOptions++;
	Dl_info self;

	longer.options = calloc(count + 1, sizeof(*longer.options));
	if (!longer.options || !dladdr(&create_vm, &self) ||
	    asprintf(&longer.options[count].optionString, "-agentpath:%s", self.dli_fname) < 0) {
		free(longer.options);
		return create_vm(vm, jni, arguments);
	}
	has_added_agent = true;
	memcpy(longer.options, arguments->options, count * sizeof(*longer.options));
	return create_vm(vm, jni, &longer);
}

static void *on_dlsym(void *library, const char *name)
{
	bool wants_creator = strcmp(name, "JNI_CreateJavaVM") == 0;
	bool is_hotspot = wants_creator && libc_dlsym(library, "gHotSpotVMStructs");
	void *found = libc_dlsym(library, name);

	if (!wants_creator || !found)
		return found;
	create_vm = (create_fn *)found;
	return is_hotspot ? create_hotspot : create_with_agent;
}

bool launcher_has_added_agent(void)
{
	return has_added_agent;
}

bool launcher_follow(void)
{
	const void *in_launcher = dlsym(RTLD_DEFAULT, "JLI_Launch");

	dlerror(); /* leaves no stale error for the host to find */
	if (in_launcher)
		imports_redirect_in(in_launcher,
				    &(struct import){ "dlsym", on_dlsym, &libc_dlsym });
	return in_launcher;
}
