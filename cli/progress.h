/* progress.h - one line on stderr that says what is going on. It shows only on a terminal, and
 * only once the work has taken a while. Context: the main thread. */
#pragma once

void progress_step(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Wipes the line. Call it before printing anything else. */
void progress_end(void);
