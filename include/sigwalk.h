/* sigwalk.h - lets a program profile itself. Link with -lsigwalk.
 *
 * Any thread may call these, outside signal handlers. Each returns 0, or a negative errno after
 * printing the reason on stderr. */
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

#ifdef __cplusplus
}
#endif

#endif
