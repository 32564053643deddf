/* compared.h - finds code that compares a function's address, which must then stay what it is.
 * Context: thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	/* How many instructions after its load an address may be compared. */
	COMPARED_WITHIN = 4
};

/* Passes on each word from `first` to `last` that the loaded code reads in order to compare it. */
void compared_words(const uint8_t *code, size_t size, uintptr_t first, uintptr_t last,
		    void (*found)(uintptr_t word, void *context), void *context);
