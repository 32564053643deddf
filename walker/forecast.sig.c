#include "walker/forecast.h"

#include "walker/hotspot/layout.h"
#include "walker/map_cache.h"
#include "walker/method_table.h"

enum {
	MAX_SITES = 96,
	MAX_METHODS = 64,
	MAX_STACK_BYTES = 8192
};

struct forecast {
	unsigned site_count, method_count;
	uintptr_t sites[MAX_SITES], methods[MAX_METHODS];
};

static void note(uintptr_t *noted, unsigned *count, uintptr_t address)
{
	if (*count == 0 || noted[*count - 1] != address)
		noted[(*count)++] = address;
}

__attribute__((no_sanitize_address)) static uintptr_t
scan(const uintptr_t *from, uintptr_t stack_end, struct forecast *forecast)
{
	const struct address_range code = hotspot.code, interpreter = hotspot.interpreter;
	uintptr_t end = (uintptr_t)from + MAX_STACK_BYTES;

	end = end < stack_end ? end : stack_end;
	for (uintptr_t line = (uintptr_t)from; line < end; line += 128)
		__builtin_prefetch((void *)line);
	for (const uintptr_t *word = from + 1; (uintptr_t)word < end; word++) {
		if (!range_holds(code, *word))
			continue;

		/* Below a return address lies the frame pointer that goes with it. */
		const uintptr_t *fp = (const uintptr_t *)word[-1];

		if (!range_holds(interpreter, *word))
			note(forecast->sites, &forecast->site_count, *word);
		else if (fp > word - SLOT_METHOD && (uintptr_t)fp < stack_end && word[-1] % 8 == 0)
			note(forecast->methods, &forecast->method_count, fp[SLOT_METHOD]);
		if (forecast->site_count == MAX_SITES || forecast->method_count == MAX_METHODS)
			return (uintptr_t)word;
	}
	return end;
}

/* Each round reads what the one before asked for, and asks for what that points to. */
__attribute__((noinline)) uintptr_t forecast_frames(const struct walk *walk)
{
	uintptr_t sp = walk->frame.sp;
	struct forecast forecast;

	if (sp % 8 || sp < walk->guard.stack_low || sp >= walk->guard.stack_high)
		return 0;
	forecast.site_count = forecast.method_count = 0;

	uintptr_t reached = scan((const uintptr_t *)sp, walk->guard.stack_high, &forecast);

	for (unsigned round = 0; round < METHOD_TABLE_PREFETCH_ROUNDS; round++) {
		for (unsigned i = 0; i < forecast.method_count; i++)
			method_table_prefetch(forecast.methods[i], round);
		for (unsigned i = 0; round < MAP_CACHE_PREFETCH_ROUNDS && i < forecast.site_count;
		     i++)
			map_cache_prefetch(forecast.sites[i], round);
	}
	return reached;
}
