/* error.h - carries the sentence that explains a failure up to whoever can show it. */
#pragma once

struct error {
	char text[512];
};

/* Context: thread. Writes the sentence and returns -code, for `return error_set(...)`. */
int error_set(struct error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* As error_set with the current errno, whose description ends the sentence. */
int error_from_errno(struct error *error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
