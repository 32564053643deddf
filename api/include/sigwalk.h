/* sigwalk.h - lets a program profile itself. Link with -lsigwalk.
 *
 * Any thread may call these, outside signal handlers. An int is 0 or a negative errno; the first
 * three also log the reason: on stderr, or in the file that the option `log` names. */
#ifndef SIGWALK_H
#define SIGWALK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SIGWALK_API __attribute__((visibility("default")))

/* Starts a recording, with options such as "out=cpu.pb.gz,interval=1ms", or NULL for the defaults.
 * It is written by sigwalk_stop, after `duration`, or at exit. */
SIGWALK_API int sigwalk_start(const char *options);

/* Ends the newest recording and writes it. If that fails, sigwalk_dump can write it elsewhere until
 * the next start or stop. */
SIGWALK_API int sigwalk_stop(void);

/* Writes the newest recording so far to `path`, which is like `out`, and goes on recording. */
SIGWALK_API int sigwalk_dump(const char *path);

/* Labels the calling thread's samples from now on, with no system call. The text is copied. A NULL
 * or empty value removes the label. Fails, changing nothing, with
 *   -EINVAL  for an empty key, "thread", "state", or one that starts with "pprof::"
 *   -E2BIG   if the thread's keys and values, with their NULs, would pass 480 bytes
 *   -ENOSPC  if too many threads have labels */
SIGWALK_API int sigwalk_set_label(const char *key, const char *value);

/* Removes all of the calling thread's labels. */
SIGWALK_API void sigwalk_clear_labels(void);

typedef uint64_t sigwalk_span;

/* Marks the start of a request on the calling thread, with no system call. Spans nest. The text is
 * copied: 127 bytes of the name and 63 of the trace id, which may be NULL. Returns 0, which is
 * harmless to end, if the name is NULL or the thread's open spans would pass 768 bytes. */
SIGWALK_API sigwalk_span sigwalk_span_begin(const char *name, const char *trace_id);

/* Ends a span and, on the thread that began it, any inside it. Ending one again does nothing. */
SIGWALK_API void sigwalk_span_end(sigwalk_span span);

#ifdef __cplusplus
}
#endif

#endif
