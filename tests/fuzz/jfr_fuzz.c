#include "formats/jfr/jfr.h"
#include "tests/fuzz/reports.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* The header's minor version, which is not read, picks the event. */
	unsigned event = size > 7 ? bytes[7] % 8 : 0;
	struct reading reading = { .has_event = event > 1, .event = event > 1 ? event - 1 : 0 };
	struct profile *profile;
	struct error error;
	FILE *in = fmemopen((void *)bytes, size, "r");

	if (jfr_read(in, &reading, &profile, &error) == 0)
		check_reports(profile);
	writer_close(&reading.notes);
	fclose(in);
	return 0;
}
