#include "walker/native/modules.h"

#include "platform/os/clock.h"
#include "platform/os/libc.h"
#include "platform/os/objects.h"
#include "platform/os/proc.h"
#include "walker/native/debug_frame.h"
#include "walker/native/memory.h"
#include "walker/native/missing.h"
#include "walker/native/symbolize.h"
#include "walker/native/tables.h"
#include "walker/rcu.h"
#include "walker/tables.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
	/* A library that keeps coming back keeps its entries. */
	IDLE_SWEEPS_BEFORE_CHECK = 2,
};

static const char *const *_Atomic promised_paths;

static struct module_table *table(void)
{
	return &walker_tables->modules;
}

struct module *modules_by_id(uint32_t id)
{
	return id ? map_get(&table()->by_id, id) : NULL;
}

struct module *modules_by_fingerprint(uint64_t fingerprint)
{
	return fingerprint ? map_get(&table()->by_fingerprint, fingerprint) : NULL;
}

struct module *modules_resident_at(uintptr_t base)
{
	map_for_each(entry, &table()->by_id) {
		struct module *module = entry->value;

		if (module->is_resident && module->image.base == base)
			return module;
	}
	return NULL;
}

size_t modules_count(void)
{
	return table()->by_id.count;
}

const struct native_module *native_main_module(void)
{
	return table()->main ? &table()->main->public : NULL;
}

static uint32_t unused_id(void)
{
	uint32_t last = table()->last_id;

	do
		last = (last + 1) % (1U << SPOT_ID_BITS);
	while (last == 0 || modules_by_id(last));
	return table()->last_id = last;
}

/* The loader's name for a file is empty for the program, and may be relative for a library. */
static const char *full_path(const struct image *image, const char *name, char buffer[PATH_MAX])
{
	if (image->base == getauxval(AT_SYSINFO_EHDR))
		return "[vdso]";
	if (name[0] == '/')
		return name;
	if (name[0])
		return proc_find_mapping(image->base, buffer, &(struct proc_path){ 0 }) ? buffer
											: name;

	ssize_t size = readlink(proc_program().text, buffer, PATH_MAX - 1);
	char *deleted;

	if (size <= 0)
		return libc_program_path();
	buffer[size] = '\0';
	if ((deleted = strstr(buffer, " (deleted)")))
		*deleted = '\0';
	return buffer;
}

static struct module *add(const struct image *image, const char *name, const uint8_t *build_id)
{
	char buffer[PATH_MAX];
	const char *path = full_path(image, name, buffer);
	size_t path_size = strlen(path) + 1;
	struct module *module = calloc(1, sizeof(*module) + path_size);

	if (!module)
		return NULL;
	memcpy(module->path, path, path_size);
	for (size_t i = 0; image->has_build_id && i < image->identity_size; i++)
		snprintf(module->build_id + 2 * i, 3, "%02x", build_id[i]);
	module->image = *image;
	module->first_base = image->base;
	module->id = unused_id();
	module->public = (struct native_module){ .id = ++table()->last_public_id,
						 .path = module->path,
						 .build_id = module->build_id,
						 .start = image->base + image->text,
						 .limit = image->base + image->text_end,
						 .file_offset = image->text_file_offset };
	if (!map_put(&table()->by_id, module->id, module) ||
	    !map_put(&table()->by_fingerprint, image->fingerprint, module)) {
		map_remove(&table()->by_id, module->id);
		free(module);
		return NULL;
	}
	if (!image->eh_frame_hdr)
		module->indexes.eh_frame = missing_index(module);
	if (debug_frame_seems_needed(module))
		debug_frame_load(module);
	table()->directory_is_stale = true;
	return module;
}

void modules_add(const struct module_note *note)
{
	char name[IMAGE_MAX_PATH + 1];

	if (note->image.size == 0 || modules_by_fingerprint(note->image.fingerprint))
		return;
	memcpy(name, note->path, note->image.path_size);
	name[note->image.path_size] = '\0';
	add(&note->image, name, note->build_id);
}

struct module *modules_add_resident(uintptr_t base, const char *name)
{
	struct guard guard = { 0 };
	struct image image;

	if (!image_describe(&guard, base, (uintptr_t)name, &image))
		return NULL;

	struct module *module = modules_by_fingerprint(image.fingerprint);

	if (!module)
		module = add(&image, name, (const uint8_t *)base + image.identity);
	if (module) {
		module->image.base = base;
		module->is_resident = true;
		table()->directory_is_stale = true;
	}
	return module;
}

static void add_first_object(const struct loaded_object *object, void *unused)
{
	(void)unused;
	modules_add_resident(object->start, *object->name);
}

void native_assume_resident(const char *const *paths)
{
	promised_paths = paths;
}

static void heed_promise(const char *const *paths)
{
	map_for_each(entry, &table()->by_fingerprint) {
		struct module *module = entry->value;

		for (const char *const *path = paths; path && *path; path++)
			module->is_resident |= strcmp(*path, module->path) == 0;
	}
	table()->heeded_paths = paths;
}

static int compare_keys(const void *left, const void *right)
{
	const struct directory_entry *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

static uint32_t list_modules(struct directory_entry *entries, bool residents)
{
	uint32_t count = 0;

	map_for_each(entry, &table()->by_fingerprint) {
		const struct module *module = entry->value;
		const struct image *image = &module->image;

		if (module->is_resident == residents)
			entries[count++] = (struct directory_entry){
				.key = residents ? image->base : image->fingerprint,
				.size = image->size,
				.eh_frame_hdr = image->eh_frame_hdr,
				.indexes = &module->indexes,
				.id = module->id,
			};
	}
	qsort(entries, count, sizeof(*entries), compare_keys);
	return count;
}

static bool publish(void)
{
	const struct directory *old = native_tables.directory;
	struct directory *new =
		malloc(sizeof(*new) + table()->by_fingerprint.count * sizeof(new->entries[0]));

	if (!new)
		return false;
	new->residents = list_modules(new->entries, true);
	new->unloadables = list_modules(new->entries + new->residents, false);
	/* Pairs with the acquire in step.sig.c's current_directory. */
	atomic_store_explicit(&native_tables.directory, new, memory_order_release);
	if (old)
		rcu_retire((void *)old, free);
	table()->directory_is_stale = false;
	return true;
}

int modules_start(void)
{
	table()->main = modules_add_resident(objects_program().start, "");
	objects_list_first(add_first_object, NULL);
	return publish() ? 0 : -ENOMEM;
}

/* Frames that the last drain read may still point at the module. */
static void release(void *object)
{
	struct module *module = object;

	map_remove(&table()->by_id, module->id);
	module->next_released = table()->released;
	table()->released = module;
}

static bool retire_if_unloaded(uint64_t fingerprint, void *value, void *any)
{
	struct module *module = value;

	(void)fingerprint;
	if (module->is_resident || module->idle_sweeps < IDLE_SWEEPS_BEFORE_CHECK)
		return false;
	if (memory_holds(&module->image)) {
		module->idle_sweeps = 0;
		return false;
	}
	module->is_retired = true;
	*(bool *)any = true;
	rcu_retire(module, release);
	return true;
}

static bool is_live(uint32_t id)
{
	const struct module *module = modules_by_id(id);

	return module && !module->is_retired;
}

void modules_sweep(void)
{
	bool any = false;

	map_remove_if(&table()->by_fingerprint, retire_if_unloaded, &any);
	map_for_each(entry, &table()->by_fingerprint)
		((struct module *)entry->value)->idle_sweeps++;
	if (any) {
		rules_keep_only(is_live);
		table()->directory_is_stale = true;
	}
}

void modules_maintain(void)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	while (table()->released) {
		struct module *module = table()->released;

		table()->released = module->next_released;
		symbolize_forget(module);
		free(module->indexes.eh_frame);
		free(module->indexes.debug_frame);
		free(module);
	}
	if (now >= table()->next_sweep_ns) {
		table()->next_sweep_ns = now + SECOND;
		modules_sweep();
	}
	if (table()->directory_is_stale || table()->heeded_paths != promised_paths) {
		heed_promise(promised_paths);
		publish();
	}
}
