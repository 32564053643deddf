/* base64.h - a stream that writes base64. Context: thread. */
#pragma once

#include <stdio.h>

/* Encodes into `out`, or is NULL. Closing it pads the text and leaves `out` open. */
FILE *base64_open(FILE *out);
