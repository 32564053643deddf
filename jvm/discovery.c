#include "jvm/discovery.h"

#include "jvm/jvm.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/objects.h"
#include "platform/os/runtime.h"
#include "platform/os/thread.h"
#include "walker/hotspot/stub_list.h"
#include "walker/hotspot/thread_list.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define THREAD_NAME "sigwalk-find"
#define LONGEST_PAUSE (100 * MILLISECOND)
#define CONNECTION_TIMEOUT SECOND

enum {
	/* The main thread, the two that handle references, and one that comes only after that. */
	THREADS_OF_STARTED_VM = 4,
	/* A pause is this fraction of the wait so far. */
	BACK_OFF = 100,
};

typedef jint list_vms_fn(JavaVM **, jsize, jsize *);

static struct {
	list_vms_fn *_Atomic list_vms;
	const void *loaded_before_us; /* an address in libjvm */
	_Atomic pid_t creator;	      /* the thread */
	atomic_bool has_waiter;
	atomic_uint is_over; /* a flag to wait for */
} discovery;

static list_vms_fn *find_list_vms(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	list_vms_fn *found = handle ? (list_vms_fn *)dlsym(handle, "JNI_GetCreatedJavaVMs") : NULL;

	dlerror(); /* leaves no stale error for the host to find */
	return found;
}

static JavaVM *created_vm(list_vms_fn *list_vms)
{
	JavaVM *vm = NULL;
	jsize count = 0;

	return list_vms && list_vms(&vm, 1, &count) == JNI_OK && count > 0 ? vm : NULL;
}

/* Before JDK 21, HotSpot lists a VM from the moment when it begins to create it. */
static JavaVM *started_vm(list_vms_fn *list_vms)
{
	bool is_early = hotspot_reached(HOTSPOT_TYPES) &&
			hotspot.version < FIRST_JDK_WITHOUT_JVMTI &&
			thread_list_count(THREADS_OF_STARTED_VM) < THREADS_OF_STARTED_VM;

	return is_early ? NULL : created_vm(list_vms);
}

static list_vms_fn *list_vms_beside(const void *in_libjvm)
{
	Dl_info library;

	return dladdr(in_libjvm, &library) ? find_list_vms(library.dli_fname) : NULL;
}

bool discovery_has_started(const void *in_libjvm)
{
	list_vms_fn *list_vms = list_vms_beside(in_libjvm);

	return !list_vms || created_vm(list_vms);
}

static void pause_after(uint64_t since_ns)
{
	uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - since_ns;

	thread_sleep(MIN(MILLISECOND + waited_ns / BACK_OFF, LONGEST_PAUSE));
}

static void *connect_when_started(void *unused)
{
	JavaVMAttachArgs identity = { .version = JNI_VERSION_1_6, .name = THREAD_NAME };
	uint64_t since_ns = clock_ns(CLOCK_MONOTONIC);
	struct error error;
	JavaVM *vm = NULL;
	JNIEnv *jni;

	thread_set_background();
	while (!jvm_is_connected() && !(vm = started_vm(discovery.list_vms)))
		pause_after(since_ns);
	if (vm && (*vm)->AttachCurrentThreadAsDaemon(vm, (void **)&jni, &identity) == JNI_OK) {
		/* JVMTI is refused until the start is over. */
		while (jvm_connect(vm, true, &error) != 0)
			pause_after(since_ns);
		(*vm)->DetachCurrentThread(vm);
	}
	thread_set_flag(&discovery.is_over);
	return unused;
}

static bool start_waiter(list_vms_fn *list_vms)
{
	if (!list_vms || jvm_is_connected() || atomic_exchange(&discovery.has_waiter, true))
		return false;
	discovery.list_vms = list_vms;
	if (runtime_spawn_for_jvm(THREAD_NAME, connect_when_started, NULL) == 0)
		return true;
	log_line("Java stacks may be incomplete: cannot start a thread");
	return false;
}

/* Empty if there is none. */
static const char *library_at(const void *address)
{
	struct loaded_object object = objects_holding(address);

	return object.name ? *object.name : "";
}

static void note_if_jvm(const struct loaded_image *image, const void *unused)
{
	(void)unused;
	if (strstr(library_at(image->segments), "libjvm.so"))
		discovery.loaded_before_us = image->segments;
}

void discovery_prepare(void)
{
	objects_list_images(note_if_jvm, NULL);
}

void discovery_look(void)
{
	const void *in_libjvm = jvm_is_connected() ? NULL : discovery.loaded_before_us;
	list_vms_fn *list_vms = in_libjvm ? list_vms_beside(in_libjvm) : NULL;

	/* One that is still starting will start more threads. */
	if (!created_vm(list_vms))
		return;
	jvm_notice(list_vms);
	if (start_waiter(list_vms))
		thread_wait_for_flag(&discovery.is_over,
				     clock_ns(CLOCK_MONOTONIC) + CONNECTION_TIMEOUT);
}

bool discovery_on_new_thread(const void *start)
{
	const char *library = jvm_is_connected() ? "" : library_at(start);
	pid_t nobody = 0;

	/* OpenJ9 starts its threads in the second. */
	if (!strstr(library, "libjvm.so") && !strstr(library, "libj9thr"))
		return false;

	bool is_first = atomic_compare_exchange_strong(&discovery.creator, &nobody, gettid());

	if (is_first) {
		jvm_notice(start);
		start_waiter(list_vms_beside(start) ?: find_list_vms("libjvm.so"));
	}
	if (discovery.creator == gettid())
		jvm_keep_up();
	return is_first;
}

void discovery_leave_to_creator(void)
{
	discovery.has_waiter = true;
}

void discovery_await_start(const void *in_libjvm)
{
	start_waiter(list_vms_beside(in_libjvm));
}
