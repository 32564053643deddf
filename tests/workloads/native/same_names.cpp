// Spends its time in inlined functions whose own names are all `step` or `operator()`.
#include <ctime>

static volatile unsigned long sink;

template <class Step> __attribute__((noinline)) static void repeat(Step step)
{
	for (int i = 0; i < 100000; i++)
		step(i);
}

namespace
{
struct Parser {
	static void step(int i)
	{
		sink = sink / (i + 1) + i;
	}
};

struct Writer {
	static void step(int i)
	{
		sink = sink / (i + 2) + i;
	}
};
} // namespace

namespace jobs
{
void load()
{
	repeat([](int i) { Parser::step(i); });
	repeat([](int i) { sink = sink / (i + 3) + i; });
}

void save()
{
	repeat([](int i) { Writer::step(i); });
}
} // namespace jobs

int main()
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		jobs::load();
		jobs::save();
	}
}
