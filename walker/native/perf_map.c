#include "walker/native/perf_map.h"

#include "platform/arch/arch.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"
#include "platform/os/objects.h"
#include "walker/native/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOK_PERIOD (5 * MILLISECOND)

enum {
	PAGE_BITS = 12,
	MAX_FUNCTION_BYTES = 16 << 20,
	MAX_PAGES = 1 << 18,
	MAX_NAME_BYTES = 1000,
	TWIN_SEARCH_REST = 200, /* times as long as it took */
	MAX_PROLOGUE_BYTES = 256,
	BUFFER_BYTES = 32 << 10,
};

/* A map's key is never zero. */
static uint64_t page_of(uintptr_t address)
{
	return (address >> PAGE_BITS) + 1;
}

/* Frees those of a list that overlap the range, and returns the rest. */
static struct perf_map_entry *without(struct perf_map_entry *list, uintptr_t start, uintptr_t end)
{
	for (struct perf_map_entry **link = &list, *each; (each = *link);) {
		if (each->start < end && start < each->end) {
			*link = each->next;
			free(each);
		} else {
			link = &each->next;
		}
	}
	return list;
}

static void add(struct perf_map *map, uintptr_t start, uintptr_t end, const char *name)
{
	map->last_id++;
	for (uint64_t page = page_of(start); page <= page_of(end - 1); page++) {
		struct perf_map_entry *entry = malloc(sizeof(*entry) + strlen(name) + 1);
		struct perf_map_entry *old = map_get(&map->pages, page);

		if (!entry || (!old && map->pages.count >= MAX_PAGES) ||
		    !map_put(&map->pages, page, entry)) {
			free(entry);
			return;
		}
		*entry = (struct perf_map_entry){ without(old, start, end), map->last_id, start,
						  end };
		stpcpy(entry->name, name);
	}
}

/* "START SIZE name", in hexadecimal. */
static void read_line(struct perf_map *map, char *line)
{
	char *name;
	uintptr_t start = strtoull(line, &name, 16), size = strtoull(name, &name, 16);

	name += strspn(name, " \t");

	size_t length = strnlen(name, MAX_NAME_BYTES);

	while (length > 0 && strchr(" \t\r", name[length - 1]))
		length--;
	name[length] = '\0';
	if (size > 0 && size <= MAX_FUNCTION_BYTES && start + size > start && *name)
		add(map, start, start + size, name);
}

/* The last line waits for its end, unless it is longer than any name is kept. */
static void read_new_lines(struct perf_map *map, int fd)
{
	char bytes[BUFFER_BYTES + 1];

	for (ssize_t got; (got = pread(fd, bytes, BUFFER_BYTES, (off_t)map->read_to)) > 0;) {
		char *line = bytes, *end;

		if (got == BUFFER_BYTES && !memchr(bytes, '\n', BUFFER_BYTES))
			bytes[got++] = '\n';
		for (; (end = memchr(line, '\n', (size_t)(bytes + got - line))); line = end + 1) {
			*end = '\0';
			read_line(map, line);
		}
		map->read_to += (uint64_t)(line - bytes);
		if (line == bytes)
			break;
	}
}

static void forget(struct perf_map *map)
{
	map_for_each(entry, &map->pages)
		without(entry->value, 0, UINTPTR_MAX);
	map_clear(&map->pages);
	map->read_to = 0;
}

static void look(struct perf_map *map)
{
	struct stat status;

	if (clock_ns(CLOCK_MONOTONIC) < map->next_look_ns)
		return;
	snprintf(map->path, sizeof(map->path), "/tmp/perf-%d.map", getpid());

	int fd = open(map->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	/* Anyone may write in /tmp. */
	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
	    (status.st_uid == geteuid() || status.st_uid == 0)) {
		if (status.st_ino != map->inode || (uint64_t)status.st_size < map->read_to)
			forget(map);
		map->inode = status.st_ino;
		read_new_lines(map, fd);
	}
	descriptors_close(&fd);
	map->next_look_ns = clock_ns(CLOCK_MONOTONIC) + LOOK_PERIOD;
}

static uintptr_t as_listed(const struct perf_map *map, uintptr_t pc)
{
	const struct proc_twin *twin = &map->twin;

	return pc >= twin->start && pc < twin->end ? pc - twin->start + twin->other_start : pc;
}

static const struct perf_map_entry *find(const struct perf_map *map, uintptr_t address)
{
	uintptr_t pc = as_listed(map, address);
	const struct perf_map_entry *entry = map_get(&map->pages, page_of(pc));

	while (entry && (pc < entry->start || pc >= entry->end))
		entry = entry->next;
	return entry;
}

const struct perf_map_entry *perf_map_find(struct perf_map *map, uintptr_t pc)
{
	look(map);

	const struct perf_map_entry *entry = find(map, pc);

	if (entry || !map->pages.count || map->twin.start || objects_holding((void *)pc).start ||
	    clock_ns(CLOCK_MONOTONIC) < map->next_twin_search_ns)
		return entry;

	uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);

	map->twin = proc_find_twin(pc);
	map->next_twin_search_ns =
		before_ns + TWIN_SEARCH_REST * (clock_ns(CLOCK_MONOTONIC) - before_ns);
	return find(map, pc);
}

/* Where the code that sets up its frame ends, or zero. `*start` is where that begins. */
static uintptr_t find_prologue(const struct perf_map_entry *entry, uintptr_t *start)
{
	static const struct {
		const char *bytes;
		size_t size;
	} prologues[] = { ARCH_FRAME_PROLOGUES };
	char code[MAX_PROLOGUE_BYTES];
	size_t size = MIN(entry->end - entry->start, sizeof(code));

	for (size_t i = 0;
	     i < ARRAY_COUNT(prologues) && (i || memory_read(entry->start, code, size)); i++) {
		const char *found = memmem(code, size, prologues[i].bytes, prologues[i].size);

		if (found) {
			*start = entry->start + (uintptr_t)(found - code);
			return *start + prologues[i].size;
		}
	}
	return 0;
}

enum perf_map_prologue perf_map_place_of(const struct perf_map *map,
					 const struct perf_map_entry *entry, uintptr_t pc)
{
	uintptr_t listed = as_listed(map, pc), start = 0, end = find_prologue(entry, &start);

	return listed <= start	      ? PERF_MAP_BEFORE_PROLOGUE
	       : end && listed >= end ? PERF_MAP_AFTER_PROLOGUE
				      : PERF_MAP_NO_PROLOGUE;
}

bool perf_map_lists(const struct perf_map *map, uintptr_t pc)
{
	return find(map, pc);
}
