/* lines.h - OpenJ9's compressed table of a method's lines. Context: thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Zero if it has no line for the bytecode. */
int openj9_line_of(const uint8_t *table, size_t size, int bci);
