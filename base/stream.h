/* stream.h - stdio streams that write through functions of our own. Context: thread.
 *
 * A child of the host inherits every open stream, and its exit() flushes them. These then write
 * nothing, so that the parent's output stays whole. */
#pragma once

#include <stdio.h>

/* As fopencookie for writing. On NULL, `close` has not been called. */
FILE *stream_open(void *state, cookie_write_function_t *write, cookie_close_function_t *close);
