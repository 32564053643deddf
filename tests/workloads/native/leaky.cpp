// Leaks 256 MiB in four ways, beside gigabytes that it frees.
// usage: leaky [wait | loop SECONDS]
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#define SITE extern "C" __attribute__((noinline)) void

static void *volatile sink;
static const size_t MIB = 1 << 20;

SITE leak_by_malloc()
{
	for (size_t i = 0; i < MIB / 256; i++)
		sink = malloc(256);
}

SITE leak_by_new()
{
	for (size_t i = 0; i < MIB / 4096; i++)
		sink = new char[4096];
}

SITE leak_by_realloc()
{
	void *block = nullptr;

	for (size_t size = 1024; size <= MIB; size *= 2)
		sink = block = realloc(block, size); // NOLINT
}

SITE leak_aligned()
{
	void *block;

	for (size_t i = 0; i < MIB / 2048 && posix_memalign(&block, 64, 1024) == 0; i++) {
		sink = block;
		sink = calloc(4, 256);
	}
}

SITE churn()
{
	static const std::string text(1023, 'x');

	for (size_t i = 0; i < 4096; i++) {
		free(sink = malloc(1024));
		delete[] static_cast<char *>(sink = new char[2048]);
		free(sink = strdup(text.c_str()));
	}
}

static void loop(double seconds)
{
	using clock = std::chrono::steady_clock;
	void *blocks[64] = {};
	auto start = clock::now();
	std::chrono::duration<double> spent{};
	size_t pairs = 0;

	for (; spent.count() < seconds; spent = clock::now() - start) {
		for (size_t end = pairs + 100000; pairs < end; pairs++) {
			free(blocks[pairs % 64]);
			sink = blocks[pairs % 64] = malloc(16 + pairs * 8 % 248);
		}
	}
	printf("truth pair_ns %f\n", spent.count() * 1e9 / static_cast<double>(pairs));
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		loop(atof(argv[2]));
		return 0;
	}
	if (argc > 1 && puts("ready") && fflush(stdout) == 0)
		getchar();
	for (int i = 0; i < 64; i++) {
		leak_by_malloc();
		leak_by_new();
		std::thread(leak_by_realloc).join();
		leak_aligned();
		churn();
		churn();
	}
	if (argc > 1 && puts("done") && fflush(stdout) == 0)
		getchar();
}
