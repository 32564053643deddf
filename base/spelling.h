/* spelling.h - finds the word that a user meant to type. Context: any. */
#pragma once

#include <stddef.h>

/* Set `typed`, and offer each known word in turn. */
struct spelling {
	const char *typed;
	const char *nearest; /* NULL while none is close */
	size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *word);
