// Throws through frames with destructors, on two threads, so that most time is spent mid-unwind.
// Truth: all CPU is beneath workloadRoot, and nothing but storm::descend<N> lies between that and
// storm::fail.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

#define KEEP_FRAME __attribute__((noipa))

namespace storm
{

KEEP_FRAME void fail(const std::string &why)
{
	throw std::runtime_error(why);
}

template <int N> KEEP_FRAME size_t descend(const std::string &path)
{
	std::string longer = path + "/step";

	if constexpr (N == 0) {
		fail(longer);
		return 0;
	} else if constexpr (N == 4) {
		try {
			return descend<N - 1>(longer) + 1;
		} catch (const std::exception &) {
			throw;
		}
	} else {
		return descend<N - 1>(longer) + 1;
	}
}

} // namespace storm

KEEP_FRAME static void workloadRoot(double seconds)
{
	auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);

	while (std::chrono::steady_clock::now() < end) {
		try {
			storm::descend<8>("root");
			abort();
		} catch (const std::runtime_error &) {
		}
	}
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? atof(argv[1]) : 1;
	std::thread other(workloadRoot, seconds);

	workloadRoot(seconds);
	other.join();
	puts("ok");
}
