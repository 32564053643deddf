/* sigwalk_asgct.h - sigwalk's stack walker, for other profilers. Link with -lsigwalk.
 *
 * All but sigwalk_asgct_init are async-signal-safe, keep errno, use under 4 KiB of stack, and work
 * whether or not sigwalk is sampling. They walk the calling thread: from `ucontext`, the third
 * argument of a signal handler, or, if that is NULL, from the Java frame that called native code.
 *
 * They never create a jmethodID: one that does not exist yet is NULL. To have them all, call
 * JVMTI's GetClassMethods on each prepared class. */
#ifndef SIGWALK_ASGCT_H
#define SIGWALK_ASGCT_H

#include "sigwalk.h"

#include <jni.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Call from Agent_OnLoad, Agent_OnAttach or any attached thread. It starts no sampling. Returns 0,
 * or -ENOTSUP after printing why this JVM cannot be walked. */
SIGWALK_API int sigwalk_asgct_init(JavaVM *vm);

/* Why a stack could not be walked to its root. The values are AsyncGetCallTrace's. */
enum sigwalk_walk_error {
	SIGWALK_NOT_READY = -1, /* before sigwalk_asgct_init or VMInit, or on an unknown JVM */
	SIGWALK_GC_ACTIVE = -2, /* the collector is moving a virtual thread's frames */
	SIGWALK_NOT_WALKABLE_NATIVE = -4,
	SIGWALK_NOT_WALKABLE_JAVA = -6,
	SIGWALK_DEOPTIMIZING = -9,
};

/* These two are laid out as ASGCT_CallFrame and ASGCT_CallTrace. */

struct sigwalk_call_frame {
	jint lineno; /* the bytecode index; -1 if unknown, -3 in a native method */
	jmethodID method_id;
};

struct sigwalk_call_trace {
	JNIEnv *env_id;	 /* not used: it may be NULL */
	jint num_frames; /* or an enum sigwalk_walk_error */
	struct sigwalk_call_frame *frames;
};

/* As AsyncGetCallTrace: stores at most `depth` Java frames, innermost first. */
SIGWALK_API void sigwalk_async_get_call_trace(struct sigwalk_call_trace *trace, jint depth,
					      void *ucontext);

enum sigwalk_frame_kind {
	SIGWALK_FRAME_INTERPRETED = 1,
	SIGWALK_FRAME_COMPILED,
	SIGWALK_FRAME_INLINED, /* into the next frame */
	SIGWALK_FRAME_JNI,     /* a Java method declared native */
	/* The rest come only with SIGWALK_FRAMES_NATIVE, and have no method. */
	SIGWALK_FRAME_STUB,   /* code that the JVM generated */
	SIGWALK_FRAME_NATIVE, /* code in an ELF file */
	SIGWALK_FRAME_GAP,    /* stubs or native frames are missing here */
};

struct sigwalk_frame {
	enum sigwalk_frame_kind kind;
	jint bci; /* -1 if there is none */
	jmethodID method;
	uintptr_t pc; /* of the physical frame: a return address, unless it was interrupted */
	uintptr_t reserved[3];
};

/* An iterator. It holds no resource, so it may be copied or dropped, and it is valid until the
 * function that began it returns. */
struct sigwalk_frames {
	uint64_t opaque[128];
};

enum sigwalk_frames_flag {
	SIGWALK_FRAMES_NATIVE = 1, /* stubs and native frames too */
};

/* Returns 0, SIGWALK_NOT_READY, or -EINVAL for an unknown flag. sigwalk_frames_next repeats an
 * error. */
SIGWALK_API int sigwalk_frames_begin(struct sigwalk_frames *frames, void *ucontext, unsigned flags);

/* Returns 1 with the next frame outwards, 0 past the root, or an enum sigwalk_walk_error. A virtual
 * thread ends at its own root. As in JVMTI, no Java frame is hidden. */
SIGWALK_API int sigwalk_frames_next(struct sigwalk_frames *frames, struct sigwalk_frame *frame);

/* The Java frame at `depth`, where 0 is the innermost and inlined frames count. It looks no further
 * up the stack than that. Returns as sigwalk_frames_next. */
SIGWALK_API int sigwalk_frames_caller(void *ucontext, unsigned depth, struct sigwalk_frame *frame);

#ifdef __cplusplus
}
#endif

#endif
