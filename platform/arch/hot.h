/* hot.h - keeps the code that every sample runs together, so that it can be fetched at once.
 *
 * Between two samples the host evicts it, and each line would then be waited for in turn. */
#pragma once

#include "platform/arch/arch.h"

#define EVERY_SAMPLE __attribute__((section("every_sample")))

/* Context: signal. Returns where to go on from. */
static inline const void *hot_prefetch(const void *start, const void *end)
{
	const char *line = start;

	for (; line < (const char *)end; line += ARCH_CACHE_LINE)
		__builtin_prefetch(line, 0, 2);
	return line;
}

/* Context: signal. */
static inline void hot_prefetch_code(void)
{
	__attribute__((visibility("hidden"))) extern const char __start_every_sample[],
		__stop_every_sample[];
	__attribute__((visibility("hidden"))) extern void _init(void);

	/* The PLT shares its page. */
	__builtin_prefetch((void *)_init, 0, 2);
	hot_prefetch(__start_every_sample, __stop_every_sample);
}
