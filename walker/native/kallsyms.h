/* kallsyms.h - the kernel's function names. Context: the consumer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	KALLSYMS_NAME_SIZE = 512 /* the kernel's KSYM_NAME_LEN */
};

struct kallsyms {
	struct kernel_symbol *items;
	size_t count, capacity;
	char *names;
	size_t names_size, names_capacity;
};

/* Reads the format of /proc/kallsyms into a zeroed table. */
void kallsyms_read(struct kallsyms *table, const char *path);
/* False if no function holds the address. */
bool kallsyms_find(const struct kallsyms *table, uint64_t address, char name[KALLSYMS_NAME_SIZE]);
void kallsyms_clear(struct kallsyms *table);
