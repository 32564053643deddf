/* spelling.h - finds the word that a user meant to type. Context: any. */
#pragma once

#include <stdbool.h>

#include <stddef.h>

/* Set `typed`, and offer each known word in turn. */
struct spelling {
	const char *typed;
	const char *nearest; /* NULL while none is close */
	size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *word);

/* In any letter case, with _ for -. */
bool spelling_matches(const char *typed, const char *name);
