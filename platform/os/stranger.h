/* stranger.h - the memory and the loaded objects of another process. Context: the command line. */
#pragma once

#include "platform/os/dynamic.h"
#include "platform/os/process.h"

struct stranger_mapping {
	uintptr_t start, end;
	uintptr_t file_start; /* where its file's first byte is mapped; zero if it has none */
	bool is_code;
};

struct stranger {
	const struct process *process;
	int memory; /* of the program that it ran when this was opened */
	struct guard_copies *copies;
	struct stranger_mapping *mappings;
	struct dynamic *objects; /* in the order in which the loader searches them */
	size_t mapping_count, mapping_capacity, object_count, object_capacity;
	uintptr_t program, loader, vdso; /* where each starts */
};

struct stranger_symbol {
	uintptr_t address, size; /* zero if there is none */
};

/* -EAGAIN while its loader has not got far enough. Call stranger_close in any case. */
int stranger_open(struct stranger *stranger, const struct process *process, struct error *error);
void stranger_close(struct stranger *stranger);
/* Reads its mappings and objects again. */
int stranger_refresh(struct stranger *stranger, struct error *error);
/* True once it has ended, or runs another program. */
bool stranger_is_stale(const struct stranger *stranger);

/* One that has copied nothing yet. */
struct guard stranger_guard(const struct stranger *stranger);
bool stranger_read(const struct stranger *stranger, uintptr_t address, void *to, size_t size);
bool stranger_write(const struct stranger *stranger, uintptr_t address, const void *from,
		    size_t size);

/* NULL if there is none. */
const struct stranger_mapping *stranger_mapping_at(const struct stranger *stranger,
						   uintptr_t address);
/* Where the file that is mapped at the address starts, or zero. */
uintptr_t stranger_file_at(const struct stranger *stranger, uintptr_t address);
/* The definition that the program's own calls reach. */
struct stranger_symbol stranger_find(const struct stranger *stranger, const char *name);
