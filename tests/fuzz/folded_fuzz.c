#include "tests/fuzz/reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct profile *profile;
	struct error error;
	FILE *in = fmemopen((void *)bytes, size, "r");

	if (folded_read(in, &profile, &error) == 0)
		check_reports(profile);
	fclose(in);
	return 0;
}
