#include "agent/net/access.h"
#include "agent/net/pyroscope.h"
#include "platform/os/clock.h"
#include "pprof/codec.h"
#include "pprof/gzip.h"
#include "pprof/model.h"
#include "push.pb-c.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct options options = { .service = "shop" };
static struct access access_rules;
static struct error error;

/* Only parses: no socket is opened. */
static int try_address(const char *address)
{
	snprintf(options.listen, sizeof(options.listen), "%s", address);
	return access_init(&access_rules, &options, &error);
}

static void give_token_file(const char *text)
{
	int file = memfd_create("token", 0);

	ck_assert_int_eq(write(file, text, strlen(text)), strlen(text));
	snprintf(options.token_file, sizeof(options.token_file), "/proc/self/fd/%d", file);
}

START_TEST(a_bare_port_is_loopback_and_other_addresses_need_a_token)
{
	static const char *const open[] = { ":6060", "0.0.0.0:6060", "[::]:6060", "192.0.2.1:80" };

	unsetenv(ADMISSION_TOKEN_VARIABLE);
	ck_assert_int_eq(try_address("6060"), 0);
	ck_assert_uint_eq(ntohl(access_rules.address.v4.sin_addr.s_addr), INADDR_LOOPBACK);
	ck_assert_uint_eq(ntohs(access_rules.address.v4.sin_port), 6060);
	ck_assert_int_eq(try_address("LocalHost:1"), 0);
	ck_assert_int_eq(try_address("[::1]:1"), 0);
	ck_assert_int_eq(try_address(open[_i]), -EINVAL);
	ck_assert_ptr_nonnull(strstr(error.text, "token-file"));

	setenv(ADMISSION_TOKEN_VARIABLE, " ", 1);
	ck_assert_int_eq(try_address(open[_i]), -EINVAL);
	setenv(ADMISSION_TOKEN_VARIABLE, "sesame", 1);
	ck_assert_int_eq(try_address(open[_i]), 0);
	ck_assert(!admission_is_token(access_rules.token.text, NULL));
	options.no_token = true;
	ck_assert_int_eq(try_address(open[_i]), 0);
	ck_assert(admission_is_token(access_rules.token.text, NULL));
}
END_TEST

START_TEST(malformed_addresses_are_refused)
{
	static const char *const bad[] = {
		"65536", "-1", "localhost", "127.0.0.1:", "::1", "[:1", "http://127.0.0.1:6060"
	};

	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		ck_assert_int_eq(try_address(bad[i]), -EINVAL);
		ck_assert_msg(strstr(error.text, "HOST:PORT"), "%s", error.text);
	}
}
END_TEST

START_TEST(only_the_whole_token_is_admitted)
{
	static const char *const wrong[] = { "", "ses", "sesamesesame", "Sesame", "sesamf" };

	give_token_file("\xef\xbb\xbf sesame\r\n\r\n");
	ck_assert_int_eq(try_address("1"), 0);
	ck_assert(admission_is_token(access_rules.token.text, "sesame"));
	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		ck_assert(!admission_is_token(access_rules.token.text, wrong[i]));
}
END_TEST

START_TEST(a_token_file_that_is_empty_or_has_two_lines_is_refused)
{
	give_token_file("\r\n");
	ck_assert_int_eq(try_address("1"), -EINVAL);
	give_token_file("sesame\nX-Other: 1\n");
	ck_assert_int_eq(try_address("1"), -EINVAL);
	ck_assert_ptr_null(strstr(error.text, "sesame"));
}
END_TEST

static void add_stack(struct profile *profile, int leaf, int name_length, int depth)
{
	uint32_t *stack = calloc(depth, sizeof(*stack));
	char name[4096];

	for (int i = 0; i < depth; i++) {
		snprintf(name, sizeof(name), "%0*d", name_length, i ? -1 : leaf);
		stack[i] =
			profile_location(profile, 0, 0,
					 &(struct profile_line){ .function = profile_function(
									 profile, name, "", "") },
					 1);
	}

	struct profile_label label = profile_label_from(profile, "span_id", "f00");

	profile_add(profile, stack, depth, &label, 1, (int64_t[]){ 1, 10 });
	free(stack);
}

static struct profile *unpack_within_limits(const struct chunk *body)
{
	Push__Request *request = push__request__unpack(NULL, body->size, body->bytes);
	ProtobufCBinaryData gzipped = request->series[0]->profiles[0]->gzipped_pprof;
	struct profile *part;
	char *bytes;
	size_t size;

	ck_assert_int_eq(
		gzip_expand(gzipped.data, gzipped.len, GZIP_MAX_BYTES, &bytes, &size, &error), 0);
	ck_assert_uint_le(size, 2 << 20);
	ck_assert_int_eq(pprof_read(bytes, size, &part, &error), 0);
	ck_assert_uint_le(part->samples.count, 16000);
	ck_assert_uint_le(part->deepest, 1000);
	ck_assert_str_eq(profile_label_of(part, 1, "span_id"), "f00");
	free(bytes);
	push__request__free_unpacked(request, NULL);
	return part;
}

START_TEST(pushes_stay_within_the_limits_and_keep_the_totals)
{
	static const struct {
		int stacks, name_length, depth, least_parts;
	} shapes[] = {
		{ 17000, 1, 1, 2 }, { 1500, 2000, 2, 3 }, { 3, 1, 1001, 1 }, { 3, 1, 1000, 1 }
	};
	struct profile *profile = profile_new_for_event(EVENT_CPU, 10);
	struct chunk_queue requests = { 0 };
	int64_t total = 0, last_ms = 0;
	int parts = 0;

	profile_info(profile)->time_ns = SECOND;
	for (int i = 0; i < 2 * shapes[_i].stacks; i++)
		add_stack(profile, i / 2, shapes[_i].name_length, shapes[_i].depth);
	ck_assert(pyroscope_encode(profile, EVENT_CPU, &options, &requests));
	for (; requests.oldest; chunk_queue_drop(&requests), parts++) {
		struct profile *part = unpack_within_limits(requests.oldest);

		total += profile_totals(part).all;
		ck_assert_int_gt(part->info.time_ns / MILLISECOND, last_ms);
		last_ms = part->info.time_ns / MILLISECOND;
		profile_free(part);
	}
	ck_assert_int_eq(total, 20 * shapes[_i].stacks);
	ck_assert_int_ge(parts, shapes[_i].least_parts);
	profile_free(profile);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_bare_port_is_loopback_and_other_addresses_need_a_token, 0, 4);
	tcase_add_test(tests, malformed_addresses_are_refused);
	tcase_add_test(tests, only_the_whole_token_is_admitted);
	tcase_add_test(tests, a_token_file_that_is_empty_or_has_two_lines_is_refused);
	tcase_add_loop_test(tests, pushes_stay_within_the_limits_and_keep_the_totals, 0, 4);
}
