#include "consumer/kotlin_lines.h"

#include "platform/base/writer.h"
#include "walker/hotspot/peek.h"
#include "walker/hotspot/vmstructs.h"

#include <stdlib.h>
#include <string.h>

enum {
	LONGEST_MAP = 1 << 20
};

/* The class may be unloaded meanwhile, so what was read counts only if the method is still there.
 */
static bool copy_map(const struct method_print *print, struct writer *map)
{
	int offset = vmstructs_offset("InstanceKlass::_source_debug_extension");
	struct guard_copies *copies = offset < 0 ? NULL : calloc(1, sizeof(*copies));

	if (!copies)
		return false;

	struct guard guard = guard_for_other_thread(copies);
	uintptr_t at = peek(&guard, print->holder + (uintptr_t)offset);

	for (uint8_t byte; at && map->size < LONGEST_MAP && (byte = peek_u8(&guard, at)); at++)
		writer_byte(map, byte);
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
