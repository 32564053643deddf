/* ddr_fuzz.c - the reader of OpenJ9's j9ddr.dat. With OPENJ9_HOME it starts from that JDK's. */
#include "walker/openj9/layout.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error error;
	struct ddr ddr;
	uint64_t value;

	if (!ddr_open(&ddr, data, size))
		return 0;
	ddr_find(&ddr, "A", NULL, &value);
	ddr_find(&ddr, "A", "b", &value);
	memset(&openj9, 0, sizeof(openj9));
	openj9_read_layout(&ddr, &error);
	return 0;
}
