#include "platform/base/spelling.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
	LONGEST_WORD = 32
};

/* Counts insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *typed, size_t rows, const char *word, size_t columns)
{
	unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = { 0 };

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = i + j;
				continue;
			}

			int differs = tolower((unsigned char)typed[i - 1]) != word[j - 1];
			int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

			best = MIN(best, cost[i - 1][j - 1] + differs);
			if (i > 1 && j > 1 && typed[i - 1] == word[j - 2] &&
			    typed[i - 2] == word[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

void spelling_consider(struct spelling *spelling, const char *word)
{
	size_t typed_length = strlen(spelling->typed), length = strlen(word);

	if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
		return;

	size_t distance = edit_distance(spelling->typed, typed_length, word, length);

	if (distance <= MAX(typed_length, length) / 2 &&
	    (!spelling->nearest || distance < spelling->distance)) {
		spelling->nearest = word;
		spelling->distance = distance;
	}
}

bool spelling_matches(const char *typed, const char *name)
{
	while (*name && *name == (*typed == '_' ? '-' : tolower((unsigned char)*typed))) {
		name++;
		typed++;
	}
	return !*name && !*typed;
}
