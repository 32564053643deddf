/* Does a fixed amount of work in ten equal parts, of which the first may be made slower.
 * usage: ten_parts ROUNDS PERCENT_MORE */
#include <stdlib.h>

static volatile unsigned long sink;

#define PART(name)                                                                                 \
	static __attribute__((noinline)) void name(long steps)                                     \
	{                                                                                          \
		unsigned long x = sink;                                                            \
		while (steps-- > 0)                                                                \
			x = (x ^ x >> 7) * 31 + 1;                                                 \
		sink = x;                                                                          \
	}

/* clang-format off */
PART(suspect) PART(part1) PART(part2) PART(part3) PART(part4)
PART(part5) PART(part6) PART(part7) PART(part8) PART(part9)

int main(int argc, char **argv)
/* clang-format on */
{
	void (*const others[])(long) = { part1, part2, part3, part4, part5,
					 part6, part7, part8, part9 };
	long more = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	/* Uneven rounds, so that none keeps step with the timer. */
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		long steps = 10000 + random() % 10000;

		suspect(steps + steps * more / 100);
		for (int i = 0; i < 9; i++)
			others[i](steps);
	}
	return 0;
}
