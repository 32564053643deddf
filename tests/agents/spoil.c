/* An agent that, loaded before sigwalk, makes HotSpot look like a JVM that sigwalk does not know.
 * HotSpot itself never reads the tables that it exports.
 *
 *   tables          it exports none
 *   version         it is HotSpot 99
 *   field           a field has another name
 *   offset          a field's offset is wrong, which shows only once the JVM runs
 *   openj9-VERSION  it exports no tables, and calls itself that release of OpenJ9 */
#include <dlfcn.h>
#include <jvmti.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

static jvmtiError (*real_get_property)(jvmtiEnv *, const char *, char **);
static const char *claimed_version;

static uintptr_t *exported(const char *name)
{
	return dlsym(RTLD_DEFAULT, name);
}

static void overwrite(void *address, uintptr_t word)
{
	mprotect((void *)((uintptr_t)address & ~(uintptr_t)4095), 4096, PROT_READ | PROT_WRITE);
	memcpy(address, &word, sizeof(word));
}

/* One column of a field's row in the table. */
static uintptr_t *column_of(const char *type, const char *field, const char *column)
{
	uintptr_t type_at = *exported("gHotSpotVMStructEntryTypeNameOffset");
	uintptr_t field_at = *exported("gHotSpotVMStructEntryFieldNameOffset");
	uintptr_t row = *exported("gHotSpotVMStructs");

	while (strcmp(*(char **)(row + type_at), type) != 0 ||
	       strcmp(*(char **)(row + field_at), field) != 0)
		row += *exported("gHotSpotVMStructEntryArrayStride");
	return (uintptr_t *)(row + *exported(column));
}

static jvmtiError JNICALL get_property(jvmtiEnv *jvmti, const char *key, char **value)
{
	const char *claim = strcmp(key, "java.vm.name") == 0	  ? "Eclipse OpenJ9 VM"
			    : strcmp(key, "java.vm.version") == 0 ? claimed_version
								  : NULL;

	if (!claim)
		return real_get_property(jvmti, key, value);

	size_t size = strlen(claim) + 1;
	jvmtiError err = (*jvmti)->Allocate(jvmti, (jlong)size, (unsigned char **)value);

	if (!err)
		memcpy(*value, claim, size);
	return err;
}

static jint pose_as_openj9(JavaVM *vm, const char *version)
{
	jvmtiEnv *jvmti;

	if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
		return JNI_ERR;
	claimed_version = strdup(version);
	real_get_property = (*jvmti)->GetSystemProperty;
	/* All environments share one table of functions. */
	overwrite((void *)&(*jvmti)->GetSystemProperty, (uintptr_t)get_property);
	return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *what, void *reserved)
{
	static const int future = 99;

	(void)reserved;
	if (strcmp(what, "version") == 0)
		overwrite(column_of("Abstract_VM_Version", "_vm_major_version",
				    "gHotSpotVMStructEntryAddressOffset"),
			  (uintptr_t)&future);
	else if (strcmp(what, "field") == 0)
		overwrite(
			column_of("JavaThread", "_anchor", "gHotSpotVMStructEntryFieldNameOffset"),
			(uintptr_t) "_renamed");
	else if (strcmp(what, "offset") == 0)
		overwrite(column_of("Method", "_constMethod", "gHotSpotVMStructEntryOffsetOffset"),
			  0);
	else
		overwrite(exported("gHotSpotVMStructs"), 0);
	return strstr(what, "openj9") ? pose_as_openj9(vm, what) : JNI_OK;
}
