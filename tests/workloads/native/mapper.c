/* Maps anonymous memory in several ways. What each function leaves mapped, in MiB: map_and_keep 16,
 * map_and_punch 6, map_and_grow 32 and map_over 8. The others leave none that counts. */
#include <stdlib.h>
#include <sys/mman.h>

#define SITE __attribute__((noinline)) static char *
#define MIB ((size_t)1 << 20)

static inline __attribute__((always_inline)) char *anonymous(char *at, size_t size, int access)
{
	char *start =
		mmap(at, size, access, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

	if (start == MAP_FAILED)
		abort();
	return start;
}

SITE map_and_keep(void)
{
	return anonymous(NULL, 16 * MIB, PROT_READ | PROT_WRITE);
}

SITE map_and_punch(void)
{
	char *start = anonymous(NULL, 10 * MIB, PROT_READ | PROT_WRITE);

	munmap(start + 4 * MIB, 2 * MIB);
	munmap(start + 3 * MIB, 3 * MIB);
	munmap(start, MIB);
	return start;
}

SITE map_and_grow(void)
{
	return mremap(anonymous(NULL, 4 * MIB, PROT_READ | PROT_WRITE), 4 * MIB, 32 * MIB,
		      MREMAP_MAYMOVE);
}

SITE map_to_be_replaced(void)
{
	return anonymous(NULL, 8 * MIB, PROT_READ | PROT_WRITE);
}

SITE map_over(char *old)
{
	return anonymous(old, 8 * MIB, PROT_READ | PROT_WRITE);
}

SITE map_to_reserve(void)
{
	return anonymous(NULL, 64 * MIB, PROT_NONE);
}

int main(void)
{
	return !map_and_keep() || !map_and_punch() || !map_and_grow() ||
	       !map_over(map_to_be_replaced()) || !map_to_reserve();
}
