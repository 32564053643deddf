#include "platform/os/random.h"

#include "platform/base/hash.h"
#include "platform/os/clock.h"
#include "platform/os/descriptors.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	NONBLOCKING = 1 /* GRND_NONBLOCK */
};

double random_fraction(void)
{
	static _Atomic uint64_t counter;

	if (!counter)
		counter = hash_word((uintptr_t)&counter, clock_ns(CLOCK_MONOTONIC));
	return (double)(hash_word(hash_word(0, ++counter), 0) >> 11) * 0x1p-53;
}

bool random_secret(void *bytes, size_t size)
{
	if (syscall(__NR_getrandom, bytes, size, NONBLOCKING) == (long)size)
		return true;

	/* Before Linux 3.17. */
	int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	bool is_filled = fd >= 0 && read(fd, bytes, size) == (ssize_t)size;

	descriptors_close(&fd);
	return is_filled;
}
