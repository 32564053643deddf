#include "agent/store/journal.h"
#include "tests/fuzz/reports.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("journal", 0);
	struct profile *profile;
	struct error error;
	char path[32];

	assert(write(fd, bytes, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	if (journal_read(path, &profile, &error) == 0)
		check_reports(profile);
	close(fd);
	return 0;
}
