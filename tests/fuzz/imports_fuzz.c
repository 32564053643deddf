#include "formats/input.h"
#include "tests/fuzz/reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct reading reading = { 0 };
	struct profile *profile;
	struct error error;

	if (input_parse((const char *)bytes, size, &reading, &profile, &error) == 0)
		check_reports(profile);
	writer_close(&reading.notes);
	return 0;
}
