/* CPU profiles as gperftools writes them: words of the machine that made them, and then text. */
#include "formats/gperftools/legacy.h"

#include "formats/gperftools/address_stacks.h"

#include <errno.h>

enum {
	HEADER_WORDS = 5,
	LONGEST_PERIOD_US = 1000 * 1000 * 1000,
};

struct words {
	const uint8_t *at, *end;
	size_t width;
	bool is_big_endian;
};

struct header {
	bool is_java;
	int64_t period_ns;
};

static size_t words_left(const struct words *words)
{
	return (size_t)(words->end - words->at) / words->width;
}

static uint64_t next_word(struct words *words)
{
	uint64_t word = 0;

	for (size_t i = 0; i < words->width; i++)
		word = word << 8 | words->at[words->is_big_endian ? i : words->width - 1 - i];
	words->at += words->width;
	return word;
}

/* It is 0, 3, the version, the period in microseconds, and 0. */
static bool read_header(const uint8_t *bytes, size_t size, struct words *words,
			struct header *header)
{
	for (int shape = 0; shape < 4; shape++) {
		uint64_t fields[HEADER_WORDS];

		*words = (struct words){ bytes, bytes + size, shape < 2 ? 4 : 8, shape % 2 };
		if (words_left(words) < HEADER_WORDS)
			return false;
		for (size_t i = 0; i < HEADER_WORDS; i++)
			fields[i] = next_word(words);
		if (fields[0] || fields[1] != 3 || fields[2] > 1 || !fields[3] ||
		    fields[3] > LONGEST_PERIOD_US || fields[4])
			continue;
		*header = (struct header){ fields[2], (int64_t)fields[3] * 1000 };
		return true;
	}
	return false;
}

bool legacy_detect_binary(const void *bytes, size_t size)
{
	struct words words;
	struct header header;

	return read_header(bytes, size, &words, &header);
}

/* Each record is a count, a depth and the addresses. Returns 1 at the record that ends them, 0 if
 * the bytes end first, or an error of profile_add. */
static int read_records(struct words *words, struct header header, struct address_stacks *stacks)
{
	while (words_left(words) >= 2) {
		uint64_t count = next_word(words), depth = next_word(words);

		if (depth > words_left(words))
			return 0;

		struct words after = *words;

		if (!count && depth == 1 && !next_word(&after)) {
			*words = after;
			return 1;
		}

		struct address_sample *sample = address_stacks_begin(stacks);

		if (!sample)
			return -ENOMEM;
		if (__builtin_mul_overflow(count, header.period_ns, &sample->values[1]))
			return -EOVERFLOW;
		sample->values[0] = (int64_t)count;
		/* A return address is just past its call. */
		for (uint64_t i = 0; i < depth; i++)
			address_stacks_push(stacks, next_word(words) - (i > 0 && !header.is_java));
	}
	return 0;
}

static bool has_caller(const struct address_stacks *stacks, size_t index, uint64_t address)
{
	const struct address_sample *sample = &stacks->samples[index];

	return sample->depth > 1 && stacks->addresses[sample->first + 1] == address;
}

/* A caller that nearly every leaf has is the profiler's signal handler. pprof drops it too. */
static void drop_handler_frame(struct address_stacks *stacks)
{
	uint64_t commonest = 0;
	size_t lead = 0, count = 0;

	for (size_t i = 0; i < stacks->count; i++) {
		if (stacks->samples[i].depth < 2)
			continue;
		if (!lead)
			commonest = stacks->addresses[stacks->samples[i].first + 1];
		lead = has_caller(stacks, i, commonest) ? lead + 1 : lead - 1;
	}
	for (size_t i = 0; i < stacks->count; i++)
		count += has_caller(stacks, i, commonest);
	for (size_t i = 0; i < stacks->count && count >= stacks->count - stacks->count / 32; i++)
		if (has_caller(stacks, i, commonest))
			address_sample_drop_caller(stacks, &stacks->samples[i]);
}

static void read_tables(const struct words *words, struct header header,
			struct address_stacks *stacks, struct text_lines *lines)
{
	if (words->at == words->end)
		return;
	lines->in = fmemopen((void *)words->at, (size_t)(words->end - words->at), "r");
	if (text_lines_check(lines, lines->in ? 0 : -ENOMEM))
		return;
	text_lines_next(lines);
	(header.is_java ? address_stacks_read_java_names : address_stacks_read_mappings)(stacks,
											 lines);
	fclose(lines->in);
	text_lines_clear(lines);
}

int legacy_read_binary(const void *bytes, size_t size, struct reading *reading,
		       struct profile **profile, struct error *error)
{
	struct text_lines lines = { .error = error };
	struct address_stacks stacks;
	struct header header;
	struct words words;

	if (!read_header(bytes, size, &words, &header))
		return error_set(error, EINVAL, "it is no CPU profile of gperftools");
	if (!address_stacks_open(&stacks))
		return profile_explain(-ENOMEM, error);
	address_stacks_add_type(&stacks, "samples", "count");
	address_stacks_add_type(&stacks, "cpu", "nanoseconds");
	stacks.profile->period_type = stacks.profile->types[1];
	stacks.profile->info.period = header.period_ns;

	int outcome = read_records(&words, header, &stacks);

	if (outcome > 0)
		read_tables(&words, header, &stacks, &lines);
	else if (!text_lines_check(&lines, outcome))
		writer_text(&reading->notes, "the profile is cut short: its last samples and its "
					     "list of files are missing\n");
	if (!header.is_java) {
		drop_handler_frame(&stacks);
		drop_handler_frame(&stacks);
		address_stacks_drop_repeated_leaves(&stacks);
	}
	return address_stacks_finish(&stacks, &lines, profile);
}
