#include "consumer/kotlin_lines.h"

#include "platform/base/writer.h"
#include "walker/hotspot/layout.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAP_START "SMAP\n"

enum {
	LONGEST_MAP = 1 << 20,
	CONSTANT_UTF8 = 1,
};

/* HotSpot keeps the attribute only if an agent asked for that as the VM started. */
static void copy_attribute(struct guard *guard, uintptr_t class, struct writer *map)
{
	int offset = vmstructs_offset("InstanceKlass::_source_debug_extension");
	uintptr_t at = offset < 0 ? 0 : peek(guard, class + (uintptr_t)offset);

	for (uint8_t byte; at && map->size < LONGEST_MAP && (byte = peek_u8(guard, at)); at++)
		writer_byte(map, byte);
}

/* From 1.8 Kotlin repeats it in an annotation, whose text stays in the constant pool. */
static void copy_constant(struct guard *guard, uintptr_t pool, struct writer *map)
{
	int tags_offset = vmstructs_offset("ConstantPool::_tags");
	int data_offset = vmstructs_offset("Array<u1>::_data");

	if (tags_offset < 0 || data_offset < 0)
		return;

	uintptr_t tags = peek(guard, pool + (uintptr_t)tags_offset) + (uintptr_t)data_offset;

	for (unsigned index = peek_u16(guard, pool + hotspot.pool.length); index-- > 1;) {
		if (peek_u8(guard, tags + index) != CONSTANT_UTF8)
			continue;

		uintptr_t symbol = peek(guard, pool + hotspot.pool.slots + index * sizeof(symbol));
		uintptr_t text = symbol + hotspot.symbol.body;
		unsigned size = peek_u16(guard, symbol + hotspot.symbol.length);
		char start[sizeof(MAP_START)] = "";

		guard_copy(guard, start, text, MIN(size, strlen(MAP_START)));
		if (strcmp(start, MAP_START) != 0)
			continue;
		for (unsigned i = 0; i < size; i++)
			writer_byte(map, peek_u8(guard, text + i));
		return;
	}
}

/* The class may be unloaded meanwhile, so what was read counts only if the method is still there.
 */
static bool copy_map(const struct method_print *print, struct writer *map)
{
	struct guard_copies *copies = calloc(1, sizeof(*copies));

	if (!copies)
		return false;

	struct guard guard = guard_for_other_thread(copies);

	copy_attribute(&guard, print->holder, map);
	if (!map->size)
		copy_constant(&guard, print->pool, map);
	guard = guard_for_other_thread(copies);

	bool holds = map->size && method_print_holds(&guard, print);

	free(copies);
	return holds;
}

char *kotlin_lines_read(const struct method_print *print)
{
	static const char lines_mark[] = "\n*L\n";
	struct writer map = { 0 };
	const char *stratum =
		copy_map(print, &map) ? strstr(writer_string(&map), "\n*S KotlinDebug\n") : NULL;
	const char *lines = stratum ? strstr(stratum, lines_mark) : NULL;
	char *calls = lines ? strdup(lines + strlen(lines_mark)) : NULL;

	writer_close(&map);
	return calls;
}

static unsigned long number_after(char sign, char **at, unsigned long otherwise)
{
	return **at == sign ? strtoul(*at + 1, at, 10) : otherwise;
}

/* Each entry is CALL[#FILE][,COUNT]:FIRST[,COUNT]. Which count is used depends on the compiler. */
int kotlin_lines_call_of(const char *calls, int line)
{
	for (char *at = (char *)calls; *at >= '0' && *at <= '9'; at += *at == '\n') {
		unsigned long call = strtoul(at, &at, 10);

		number_after('#', &at, 0);

		unsigned long count = number_after(',', &at, 1), first = number_after(':', &at, 0);

		count *= number_after(',', &at, 1);
		if (first && (unsigned long)line - first < count)
			return (int)call;
	}
	return line;
}
