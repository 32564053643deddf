/* sigwalk.h - lets a program profile itself. Link with -lsigwalk.
 *
 * Any thread may call these, outside signal handlers. Each returns 0 or a negative errno; the first
 * three also log the reason: on stderr, or in the file that the option `log` names. */
#ifndef SIGWALK_H
#define SIGWALK_H

#ifdef __cplusplus
extern "C" {
#endif

#define SIGWALK_API __attribute__((visibility("default")))

/* Starts a recording, with options such as "out=cpu.pb.gz,interval=1ms", or NULL for the defaults.
 * It is written by sigwalk_stop, after `duration`, or at exit. */
SIGWALK_API int sigwalk_start(const char *options);

/* Ends the newest recording and writes it. */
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

#ifdef __cplusplus
}
#endif

#endif
