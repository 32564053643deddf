/* remote.h - the memory and the loaded objects of another process. Context: the command line. */
#pragma once

#include "platform/os/dynamic.h"
#include "platform/os/process.h"

struct remote_mapping {
	uintptr_t start, end;
	uintptr_t file_start; /* where its file's first byte is mapped; zero if it has none */
	bool is_code;
};

struct remote {
	const struct process *process;
	int memory; /* of the program that it ran when this was opened */
	struct guard_copies *copies;
	struct remote_mapping *mappings;
	struct dynamic *objects; /* in the order in which the loader searches them */
	size_t mapping_count, mapping_capacity, object_count, object_capacity;
	uintptr_t program, loader, vdso; /* where each starts */
};

struct remote_symbol {
	uintptr_t address, size; /* zero if there is none */
};

/* -EAGAIN while its loader has not got far enough. Call remote_close in any case. */
int remote_open(struct remote *remote, const struct process *process, struct error *error);
void remote_close(struct remote *remote);
/* Reads its mappings and objects again. */
int remote_refresh(struct remote *remote, struct error *error);
/* True once it has ended, or runs another program. */
bool remote_is_stale(const struct remote *remote);

/* One that has copied nothing yet. */
struct guard remote_guard(const struct remote *remote);
bool remote_read(const struct remote *remote, uintptr_t address, void *to, size_t size);
bool remote_write(const struct remote *remote, uintptr_t address, const void *from, size_t size);

/* NULL if there is none. */
const struct remote_mapping *remote_mapping_at(const struct remote *remote, uintptr_t address);
/* Where the file that is mapped at the address starts, or zero. */
uintptr_t remote_file_at(const struct remote *remote, uintptr_t address);
/* The definition that the program's own calls reach. */
struct remote_symbol remote_find(const struct remote *remote, const char *name);
