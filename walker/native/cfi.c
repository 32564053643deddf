#include "walker/native/cfi.h"

#include <stdlib.h>

static int compare_entries(const void *left, const void *right)
{
	const struct cfi_index_entry *a = left, *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

void cfi_sort_entries(struct cfi_index_entry *entries, size_t count)
{
	qsort(entries, count, sizeof(*entries), compare_entries);
}
