// Spends about a second, or with an argument for ever, in a loop that is inlined twice over.
// The library's templates give it bulk.
// Truth: most of its time is on the line marked HOT, in mix, called by round_of, called by work.
#include <algorithm>
#include <cstdint>
#include <ctime>
#include <map>
#include <regex>
#include <string>

namespace hashing
{
inline uint64_t mix(uint64_t x)
{
	return (x ^ (x >> 7)) * 0x9e3779b97f4a7c15 % 1000000007 * (x >> 3 | 1) + (x << 9); // HOT
}

inline uint64_t round_of(uint64_t x)
{
	for (int i = 0; i < 1000000; i++)
		x = mix(x);
	return x;
}
} // namespace hashing

__attribute__((noinline)) uint64_t work(uint64_t x)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;)
		x = hashing::round_of(x);
	return x;
}

int main(int count, char **words)
{
	std::map<std::string, bool> matches;

	for (int i = 0; i < count; i++)
		matches[words[i]] = std::regex_search(words[i], std::regex("mix+"));
	while (work(matches.size()) != 42 && count > 1)
		;
	return 0;
}
