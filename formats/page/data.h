/* data.h - writes the data that page/data.js describes and reads. Context: thread. */
#pragma once

#include "formats/page/content.h"
#include "platform/base/writer.h"

/* The bytes of #samples, before they are compressed. False when out of memory. */
bool page_data_write(const struct page_content *content, struct writer *out);
