/* modules.h - the ELF files that samples have been seen in. Context: the consumer. */
#pragma once

#include "platform/base/map.h"
#include "walker/native.h"
#include "walker/native/notes.h"

struct symbols;

struct stripped_function {
	uint32_t start, size; /* the size is zero if it is not known */
};

struct module {
	struct native_module public;
	struct image image;   /* its base is where the module was last seen */
	uintptr_t first_base; /* addresses are reported as of this load, like public.start */
	uint32_t id;
	bool is_resident, is_retired;
	unsigned idle_sweeps;
	uint64_t file_stamp; /* of the file that was last found to be the module's */
	struct own_indexes indexes;
	bool has_sought_debug_frame;
	struct symbols *symbols; /* NULL until a name is wanted */
	struct map names;	 /* by offset + 1, or see WHOLE_FUNCTION */
	/* Those of its functions with no symbol that have been named, in order. */
	struct stripped_function *stripped;
	size_t stripped_count, stripped_capacity;
	struct module *next_released;
	char build_id[2 * IMAGE_MAX_BUILD_ID + 1];
	char path[];
};

/* Adds the program and the libraries that it started with. */
int modules_start(void);
/* For one that is never unloaded. NULL if it cannot be read, or memory is short. */
struct module *modules_add_resident(uintptr_t base, const char *name);
/* Does nothing for a module that is known. */
void modules_add(const struct module_note *note);
struct module *modules_by_id(uint32_t id);
struct module *modules_by_fingerprint(uint64_t fingerprint);
/* Publishes new modules, and retires and frees those that were unloaded a while ago. */
void modules_maintain(void);
/* One round of that retiring; modules_maintain makes one a second. */
void modules_sweep(void);
struct module *modules_resident_at(uintptr_t base);
size_t modules_count(void);
