/* own_malloc.c - a program with one thread, whose allocator has no lock and is shut while it forks.
 * It ends with status 3 if anyone else calls that. */
#include "tests/hosts/host.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define EXPORTED __attribute__((visibility("default")))

static void *own_thread;
static volatile bool is_forking;
static char *volatile kept;

/* An attach's thread may, while this one is held. */
static void check_caller(void)
{
	static bool is_held;
	static _Atomic uint64_t seen_ns;
	uint64_t own_ns = own_thread ? clock_ns(clock_of_thread(getpid())) : 0;

	if (is_forking)
		_exit(3);
	if (!own_thread || own_thread == __builtin_thread_pointer()) {
		is_held = false;
		return;
	}
	if (!getenv("ATTACHED") || (is_held && own_ns != seen_ns))
		_exit(3);
	is_held = true;
	seen_ns = own_ns;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED void *malloc(size_t size)
{
	static char *next, *end;

	check_caller();
	size = (size + 31) & -(size_t)16;
	if (!next || size > (size_t)(end - next)) {
		next = mmap(NULL, size + (1 << 20), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		end = next + size + (1 << 20);
	}
	*(size_t *)next = size - 16;
	next += size;
	return next - size + 16;
}

EXPORTED void free(void *block)
{
	if (block)
		check_caller();
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return realloc(NULL, count * size);
}

EXPORTED void *realloc(void *old, size_t size)
{
	char *new = kept = malloc(size);
	size_t had = old ? ((size_t *)old)[-2] : 0;

	return had ? memcpy(new, old, had < size ? had : size) : kept;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void shut(void)
{
	is_forking = true;
}

static void reopen(void)
{
	is_forking = false;
}

FRAME static void work(void)
{
	for (int i = 0; i < 300; i++) {
		kept = malloc(8);
		burn(MILLISECOND);
	}
}

int main(void)
{
	int status;

	own_thread = __builtin_thread_pointer();
	pthread_atfork(shut, reopen, reopen);
	if (getenv("ATTACHED"))
		expect(write(STDOUT_FILENO, "\n", 1) == 1 &&
		       read(STDIN_FILENO, (char[8]){ 0 }, 8) > 0);
	work();
	if (fork() == 0) {
		work();
		return 0;
	}
	expect(wait(&status) > 0 && WIFEXITED(status));
	return WEXITSTATUS(status);
}
