/* Takes its input as machine code with no unwind rules, and as the lists that name such code. */
#include "consumer/inlining/listing.h"
#include "walker/native/inferred.h"
#include "walker/native/kallsyms.h"
#include "walker/native/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void read_as_code(const uint8_t *bytes, size_t size)
{
	static struct listing listing;
	struct address_range range = { (uintptr_t)bytes, (uintptr_t)bytes + size };
	struct inferred_table table;
	struct guard guard = { 0 };

	if (inferred_build(bytes, size, &table)) {
		for (size_t i = 1; i < table.count; i++)
			if (table.rows[i].start <= table.rows[i - 1].start)
				abort();
		free(table.rows);
	}
	if (!listing_read(&listing, &guard, &(struct pc_descs){ .code = range.start }, range))
		abort();

	uint32_t end = 0;

	for (struct instruction *at = listing_find(&listing, 0); at;
	     at = listing_next(&listing, at)) {
		const struct instruction *source = listing_sources(&listing, at);

		if (source && listing_target(&listing, source) != at)
			abort();
		end = at->end;
	}
	if (end != size)
		abort();
}

/* A runtime's list has a fixed place, so each input takes the place of the one before. */
static void read_as_lists(const uint8_t *bytes, size_t size)
{
	static struct perf_map map;
	struct kallsyms kernel = { 0 };
	char path[32], first[32] = "";

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
		abort();
	close(fd);
	memcpy(first, bytes, size < sizeof(first) ? size : sizeof(first) - 1);
	map.inode = map.next_look_ns = 0;
	map.next_twin_search_ns = UINT64_MAX;

	uintptr_t address = strtoull(first, NULL, 16);
	const struct perf_map_entry *entry = perf_map_find(&map, address);

	kallsyms_read(&kernel, path);
	unlink(path);
	if (entry && (address < entry->start || address >= entry->end || !*entry->name))
		abort();
	kallsyms_find(&kernel, address, (char[KALLSYMS_NAME_SIZE]){ 0 });
	kallsyms_clear(&kernel);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_as_code(bytes, size);
	read_as_lists(bytes, size);
	return 0;
}
