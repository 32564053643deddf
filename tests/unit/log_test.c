/* The dictionary, the log and its cursors, with the test in the consumer's place. */
#include "consumer/log/cursor.h"
#include "consumer/naming.h"
#include "platform/os/clock.h"
#include "pprof/model.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static struct sample_log the_log;
static struct naming naming;
static struct error error;

static void begin_generation(void)
{
	naming.dictionary =
		dictionary_new(naming.dictionary ? naming.dictionary->generation + 1 : 1);
	naming_forget(&naming);
	ck_assert(sample_log_begin_block(&the_log, naming.dictionary));
}

static uint64_t now_ms(void)
{
	return clock_ns(CLOCK_REALTIME) / MILLISECOND;
}

static void append(struct row row)
{
	row.event = EVENT_ALLOC;
	row.time_ms = row.time_ms ?: now_ms();
	/* Check's assertions each write to a file. */
	if (!sample_log_append(&the_log, &row))
		ck_abort();
}

/* Frame i of stack n is called "n_i" if i is under 3, and else "i". */
static uint32_t stack_of(unsigned number, unsigned depth)
{
	uint32_t frames[64];
	char name[32];

	for (unsigned i = 0; i < depth; i++) {
		snprintf(name, sizeof(name), i < 3 ? "%2$u_%1$u" : "%1$u", i, number);
		frames[i] = naming_class(&naming, name).id;
	}
	return dictionary_add_stack(naming.dictionary, frames, depth);
}

static void checkpoint(uint64_t in_use)
{
	struct log_mark mark = sample_log_mark(&the_log);
	struct entry_parts header = { ENTRY_HEADER, (uint32_t[]){ 0 }, 1, "pid\0007", 6 };

	append((struct row){ .kind = ROW_CHECKPOINT,
			     .amount = 512,
			     .stack = dictionary_add(naming.dictionary, header) });
	if (in_use)
		append((struct row){
			.kind = ROW_LEVEL, .count = 1, .amount = in_use, .stack = stack_of(0, 2) });
	sample_log_publish(&the_log, &mark);
	sample_log_tend(&the_log);
}

static void open_cursor(struct cursor *cursor)
{
	*cursor = (struct cursor){ EVENT_BIT(EVENT_ALLOC), .builder.keeps_times = true };
	cursor_open(cursor, &the_log);
}

static void set_up(void)
{
	begin_generation();
	checkpoint(0);
}

static struct profile *take(struct cursor *cursor)
{
	struct bundle bundle;

	ck_assert_int_eq(cursor_take(cursor, &bundle, &error), 0);
	return bundle.profiles[EVENT_ALLOC];
}

/* Frees the profile. */
static int64_t total_of(struct profile *profile, size_t type)
{
	int64_t total = profile->magnitudes[type];

	profile_free(profile);
	return total;
}

static size_t kept_bytes(void)
{
	size_t bytes = 0;

	for (const struct log_block *block = the_log.oldest; block; block = block->next)
		bytes += sizeof(*block);
	return bytes;
}

/* Checks that each sample has the stack of its number, which is also its amount. */
static void check_stacks(const struct profile *profile)
{
	for (uint32_t sample = 1; sample <= profile->samples.count; sample++) {
		const int64_t *values = profile_values_of(profile, sample);
		struct stack_cursor stack = profile_stack_of(profile, sample);
		unsigned number = (unsigned)(values[1] / values[0]), depth = 0;
		char name[32];

		for (uint32_t id; (id = stacks_next(&stack)); depth++) {
			uint32_t function = profile_location_at(profile, id)->lines[0].function;

			snprintf(name, sizeof(name), depth < 3 ? "%2$u_%1$u" : "%1$u", depth,
				 number);
			if (strcmp(profile_text(profile,
						profile_function_at(profile, function)->name),
				   name) != 0)
				ck_abort_msg("stack %u lacks %s", number, name);
		}
		ck_assert_uint_eq(depth, 1 + number % 50);
	}
}

static void add_random_samples(unsigned count)
{
	while (count--) {
		unsigned number = 1 + (unsigned)random() % 300;

		append((struct row){
			.count = 1, .amount = number, .stack = stack_of(number, 1 + number % 50) });
		if (random() % 1500 == 0)
			begin_generation();
	}
}

static void encode(struct cursor *cursor, struct batch_encoder *encoder, struct bundle *summed)
{

	struct log_mark end = cursor_encode(
		cursor, (struct batch_encoder *[EVENT_COUNT]){ [EVENT_ALLOC] = encoder }, summed);

	cursor_skip_to(cursor, &end);
	ck_assert_int_eq(encoder->out.err, 0);
}

START_TEST(every_cursor_gets_each_sample_once_across_generations)
{
	struct cursor whole, parts, sent;
	struct batch_encoder encoder = { 0 };
	struct batch_decoder decoder = { 0 };
	struct bundle summed;
	int64_t added = 0, taken = 0;

	srandom(_i);
	open_cursor(&whole);
	open_cursor(&parts);
	open_cursor(&sent);
	for (int round = 0; round < 12; round++) {
		unsigned count = (unsigned)random() % 1200;

		add_random_samples(count);
		added += count;
		checkpoint(0);
		taken += total_of(take(&parts), 0);
		ck_assert_int_eq(taken, added);
		if (round % 5 == 0)
			cursor_gather(&whole);
		encode(&sent, &encoder, &summed);
		ck_assert_int_eq(
			batch_decode(&decoder, encoder.out.bytes, encoder.out.size, &error), 0);
	}

	struct profile *direct = take(&whole),
		       *decoded = decoder.builder.bundle.profiles[EVENT_ALLOC];

	check_stacks(direct);
	check_stacks(decoded);
	ck_assert_uint_eq(decoded->samples.count, direct->samples.count);
	ck_assert_int_eq(decoded->magnitudes[0], added);
	ck_assert_str_eq(profile_comment_of(decoded, "pid"), "7");
	ck_assert_int_eq(decoded->info.period, 512);
	ck_assert_int_eq(total_of(direct, 0), added);
	batch_encoder_clear(&encoder);
	batch_decoder_clear(&decoder);
}
END_TEST

START_TEST(a_batch_carries_only_what_is_new)
{
	struct batch_encoder encoder = { 0 };
	struct cursor cursor;
	struct bundle summed;
	size_t sizes[2];

	open_cursor(&cursor);
	for (int i = 0; i < 2; i++) {
		append((struct row){ .count = 1, .amount = 1, .stack = stack_of(1, 60) });
		sample_log_publish(&the_log, NULL);
		encode(&cursor, &encoder, &summed);
		sizes[i] = encoder.out.size;
	}
	ck_assert_uint_gt(sizes[0], 1000);
	ck_assert_uint_lt(sizes[1], 40);
	batch_encoder_clear(&encoder);
}
END_TEST

START_TEST(a_cursor_reads_nothing_outside_its_time_and_has_the_levels_of_its_end)
{
	struct cursor cursor;

	add_random_samples(10);
	checkpoint(100);
	open_cursor(&cursor);
	add_random_samples(20);
	checkpoint(200);
	checkpoint(300);
	cursor_end_at(&cursor, &cursor.log->checkpoint);
	add_random_samples(40);
	checkpoint(400);

	struct profile *profile = take(&cursor);

	ck_assert_int_eq(profile->magnitudes[3], 300);
	ck_assert_int_eq(total_of(profile, 0), 20);
	ck_assert_ptr_null(take(&cursor));
}
END_TEST

START_TEST(a_stuck_reader_keeps_its_totals_and_the_log_its_size)
{
	struct batch_encoder encoder = { 0 };
	struct cursor stuck, stuck_sender;
	struct bundle summed;
	uint32_t stack = stack_of(1, 2);
	int64_t added = 0;

	open_cursor(&stuck);
	open_cursor(&stuck_sender);
	stuck.builder.keeps_times = stuck_sender.builder.keeps_times = false;
	for (; added < 1200000; added++) {
		append((struct row){ .time_ms = 1, .count = 1, .amount = 1, .stack = stack });
		if (sample_log_needs_checkpoint(&the_log)) {
			checkpoint(0);
			ck_assert_uint_lt(kept_bytes(), 19 << 20);
		}
	}
	checkpoint(0);
	ck_assert_int_eq(total_of(take(&stuck), 0), added);

	struct batch_decoder decoder = { 0 };

	encode(&stuck_sender, &encoder, &summed);
	ck_assert_int_eq(
		builder_adopt(&decoder.builder, EVENT_ALLOC, summed.profiles[EVENT_ALLOC], &error),
		0);
	ck_assert_int_eq(batch_decode(&decoder, encoder.out.bytes, encoder.out.size, &error), 0);
	ck_assert_int_eq(decoder.builder.bundle.profiles[EVENT_ALLOC]->magnitudes[0], added);
	cursor_close(&stuck);
	cursor_close(&stuck_sender);
	ck_assert_uint_le(kept_bytes(), 2 * sizeof(struct log_block));
	batch_encoder_clear(&encoder);
	batch_decoder_clear(&decoder);
}
END_TEST

START_TEST(a_row_with_a_length_has_a_time_for_each_interval)
{
	struct cursor cursor;
	int64_t time_ms = 5000;

	open_cursor(&cursor);
	append((struct row){ .time_ms = 5990,
			     .length_ms = 990,
			     .count = 100,
			     .amount = 1003,
			     .stack = stack_of(1, 1) });
	checkpoint(0);

	struct profile *profile = take(&cursor);
	int64_t amount = 0;

	times_for_each(each, &profile->times, 1) {
		ck_assert_int_eq(each->time_ms, time_ms);
		amount += times_weight(&profile->times, each)[1];
		time_ms += 10;
	}
	ck_assert_int_eq(time_ms, 6000);
	ck_assert_int_eq(amount, 1003);
	profile_free(profile);
}
END_TEST

static int64_t samples_since(uint64_t from_ms)
{
	struct cursor cursor = { .events = EVENT_BIT(EVENT_ALLOC) };

	ck_assert(cursor_open_past(&cursor, &the_log, from_ms * MILLISECOND, NULL));

	int64_t samples = total_of(take(&cursor), 0);

	cursor_close(&cursor);
	return samples;
}

START_TEST(the_past_is_cut_at_a_millisecond_also_within_a_row)
{
	uint64_t start_ms = now_ms() + 1;

	sample_log_keep_past(&the_log, true);
	thread_sleep(120 * MILLISECOND);
	append((struct row){ .time_ms = start_ms + 99,
			     .length_ms = 99,
			     .count = 100,
			     .amount = 100,
			     .stack = stack_of(1, 1) });
	checkpoint(0);
	ck_assert_int_eq(samples_since(0), 100);
	ck_assert_int_eq(samples_since(start_ms + 70), 30);
}
END_TEST

START_TEST(the_past_is_bounded_in_size_and_age)
{
	uint32_t stack = stack_of(1, 2);

	sample_log_keep_past(&the_log, true);
	for (int i = 0; i < 1000000; i++)
		append((struct row){ .count = 1, .amount = 1, .stack = stack });
	checkpoint(0);
	ck_assert_uint_lt(kept_bytes(), 25 << 20);
	ck_assert_int_gt(samples_since(0), 750000);
	for (struct log_block *block = the_log.oldest; block; block = block->next)
		block->time_ns -= 3601 * SECOND;
	checkpoint(0);
	ck_assert_uint_le(kept_bytes(), 2 * sizeof(struct log_block));
}
END_TEST

START_TEST(a_damaged_batch_is_refused_or_read_within_its_bounds)
{
	struct batch_encoder encoder = { 0 };
	struct cursor cursor;
	struct bundle summed;
	unsigned refused = 0;

	srandom(1);
	open_cursor(&cursor);
	add_random_samples(8);
	checkpoint(5);
	encode(&cursor, &encoder, &summed);
	for (int turn = 0; turn < 3000; turn++) {
		struct batch_decoder decoder = { 0 };
		size_t size = encoder.out.size;
		char *bytes = memcpy(malloc(size), encoder.out.bytes, size);

		bytes[random() % size] = (char)(random() % 2 ? random() : random() % 20);
		refused += batch_decode(&decoder, bytes, size, &error) == -EINVAL;
		batch_decoder_clear(&decoder);
		free(bytes);
	}
	ck_assert_uint_gt(refused, 500);
	batch_encoder_clear(&encoder);
}
END_TEST

START_TEST(a_full_profile_counts_new_stacks_as_truncated_and_keeps_markers)
{
	struct cursor cursor;

	open_cursor(&cursor);
	checkpoint(0);
	cursor_gather(&cursor);
	profile_set_limit(cursor.builder.bundle.profiles[EVENT_ALLOC], 20000);
	add_random_samples(1000);
	append((struct row){
		.count = 1, .amount = 77, .stack = naming_marked_stack(&naming, "[lost]") });
	checkpoint(0);

	struct profile *profile = take(&cursor);

	ck_assert(profile_is_full(profile));
	ck_assert_uint_lt(profile->samples.count, 200);
	ck_assert_int_eq(profile_totals(profile).lost, 77);
	ck_assert_int_eq(total_of(profile, 0), 1001);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, NULL);
	tcase_add_loop_test(tests, every_cursor_gets_each_sample_once_across_generations, 1, 4);
	tcase_add_test(tests, a_batch_carries_only_what_is_new);
	tcase_add_test(tests,
		       a_cursor_reads_nothing_outside_its_time_and_has_the_levels_of_its_end);
	tcase_add_test(tests, a_stuck_reader_keeps_its_totals_and_the_log_its_size);
	tcase_add_test(tests, a_row_with_a_length_has_a_time_for_each_interval);
	tcase_add_test(tests, the_past_is_cut_at_a_millisecond_also_within_a_row);
	tcase_add_test(tests, the_past_is_bounded_in_size_and_age);
	tcase_add_test(tests, a_damaged_batch_is_refused_or_read_within_its_bounds);
	tcase_add_test(tests, a_full_profile_counts_new_stacks_as_truncated_and_keeps_markers);
}
