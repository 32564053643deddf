/* log.h - the only way that sigwalk speaks inside a host: one line on stderr. */
#pragma once

/* Context: thread. Prints "sigwalk: ...". Drops the line if stderr is a full pipe. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
