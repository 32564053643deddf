#include "tests/fuzz/reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct profile *profile;
	struct error error;

	if (pprof_read(bytes, size, &profile, &error) == 0)
		check_reports(profile);
	return 0;
}
