/* batch_format.h - the numbers that a batch's encoder and decoder share. Journals hold them. */
#pragma once

/* What begins each item. Between these two are the kinds of entry. */
enum {
	BATCH_NEW_DICTIONARY = 0,
	BATCH_FIRST_ROW = 16, /* plus the kind of row */
};

enum batch_row_field {
	BATCH_EVENT,
	BATCH_TIME,
	BATCH_LENGTH,
	BATCH_COUNT,
	BATCH_AMOUNT,
	BATCH_STACK,
	BATCH_LABELS,
	BATCH_SPAN,
	BATCH_ROW_FIELDS,
};
