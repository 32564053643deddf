/* Runs code that it has generated and listed for perf: a function with a frame pointer, one whose
 * instructions can be followed, and one with neither. The last that it runs is not listed. x86-64
 * only. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef void generated_fn(void (*callee)(void));

/* Each calls its argument. A jump through a register hides the way to the return. */
#define JUMP "\x48\x8d\x05\x02\x00\x00\x00\xff\xe0"
#define WITH_FRAME "\x55\x48\x89\xe5\xff\xd7" JUMP "\x5d\xc3"
#define PLAIN "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"
#define OPAQUE "\x48\x83\xec\x08\xff\xd7" JUMP "\x48\x83\xc4\x08\xc3"

static void burn(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void run(char *at, const char *code, size_t size, const char *name, FILE *list)
{
	memcpy(at, code, size);
	if (name)
		fprintf(list, "\n%lx %zx %s \r\n", (unsigned long)at, size, name);
	fflush(list);
	((generated_fn *)at)(burn);
	usleep(300000);
}

int main(void)
{
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *list = fopen(path, "w");

	run(code, WITH_FRAME, sizeof(WITH_FRAME), "with a frame", list);
	run(code, PLAIN, sizeof(PLAIN), "in its place", list);
	run(code + 64, OPAQUE, sizeof(OPAQUE), "opaque", list);
	run(code + 128, WITH_FRAME, sizeof(WITH_FRAME), NULL, list);
	return unlink(path);
}
