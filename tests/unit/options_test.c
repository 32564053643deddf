#include "control/options/options.h"
#include "control/options/pattern.h"
#include "platform/base/array.h"
#include "platform/os/clock.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static struct options options;
static struct error error;

static int parse(const char *text)
{
	options_init(&options);
	return options_parse(&options, text, &error) ?: options_finish(&options, &error);
}

static void assert_means(const char *text, const char *expected)
{
	ck_assert_msg(parse(text) == 0, "%s: %s", text, error.text);

	char *formatted = options_format(&options, OPTIONS_ALL);

	ck_assert_str_eq(formatted, expected);
	free(formatted);
}

START_TEST(defaults_are_as_documented)
{
	ck_assert_int_eq(parse(NULL), 0);
	ck_assert_uint_eq(options.sampling.events, EVENT_BIT(EVENT_CPU));
	ck_assert_uint_eq(options.sampling.interval[EVENT_CPU], 10 * MILLISECOND);
	ck_assert_uint_eq(options.sampling.interval[EVENT_ALLOC], 512 << 10);
	ck_assert_uint_eq(options.sampling.depth, 2048);
	ck_assert_int_eq(options.sampling.signal, SIGPROF);
	ck_assert_uint_eq(options.duration_ns, 0);
}
END_TEST

START_TEST(wall_interval_follows_interval_unless_given)
{
	ck_assert_int_eq(parse("interval=3ms"), 0);
	ck_assert_uint_eq(options.sampling.interval[EVENT_WALL], 3 * MILLISECOND);
	ck_assert_int_eq(parse("wall-interval=1s,interval=3ms"), 0);
	ck_assert_uint_eq(options.sampling.interval[EVENT_WALL], SECOND);
}
END_TEST

START_TEST(untidy_text_means_the_same_as_tidy)
{
	static const char *const cases[][2] = {
		{ " Interval = 1 MS ,, \r\n\r\n--threads\r\n", "threads=true,interval=1ms" },
		{ "interval=0.1ms", "interval=100us" },
		{ "interval=250\u00b5s", "interval=250us" },
		{ "interval=5ms,interval=7ms", "interval=7ms" },
		{ "duration=30", "duration=30s" },
		{ "duration=1h 30min", "duration=90m" },
		{ "ALLOC_INTERVAL=1.5mb", "alloc-interval=1536KiB" },
		{ "lock-threshold=0", "lock-threshold=0" },
		{ "event=Lock + CPU", "event=cpu+lock" },
		{ "engine=Timer,hidden=NO", "hidden=false,engine=timer" },
		{ "signal=vtalrm", "signal=26" },
		{ "signal=SIGRTMIN+2", "signal=36" },
		{ "out=/a\\,b\\\\c=d.HTML", "out=/a\\,b\\\\c=d.HTML" },
		{ "label=a=1,label=b: x=y ,label=a=2", "label=a=2,label=b=x=y" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
		assert_means(cases[i][0], cases[i][1]);
}
END_TEST

START_TEST(async_profilers_options_mean_ours)
{
	static const char *const cases[][2] = {
		{ "start,event=cpu,interval=1000000,threads,collapsed,file=/out.txt",
		  "out-format=folded,out=/out.txt,threads=true,event=cpu,interval=1ms" },
		{ "file=/profile,FlameGraph", "out-format=html,out=/profile" },
		{ "start,event=itimer,file=/a.html,timeout=30,jstackdepth=64,cstack=no",
		  "out=/a.html,event=cpu,duration=30s,depth=64" },
		{ "alloc=2m,event=cpu,lock=10ms,wall=50000000",
		  "event=cpu+wall+alloc+lock,wall-interval=50ms,alloc-interval=2MiB,"
		  "lock-threshold=10ms" },
		{ "alloc,live", "event=alloc" },
		{ "interval=65536,event=alloc", "event=alloc,alloc-interval=64KiB" },
		{ "event=wall,interval=5000000", "event=wall,interval=5ms" },
		{ "event=page-faults,interval=7", "event=page-faults,page-faults-interval=7" },
		{ "nativemem=0", "event=malloc,malloc-interval=1B" },
		{ "interval=1000000,interval=3ms", "interval=3ms" },
		{ "span=a.B.c, span = a.*.d+e.F.*,spans=off",
		  "spans=false,span=a.B.c+a.*.d+e.F.*" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		assert_means(cases[i][0], cases[i][1]);
		assert_means(cases[i][1], cases[i][1]);
	}
}
END_TEST

START_TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "evnet=cpu", "did you mean 'event'?" },
		{ "file=x.txt", "add collapsed, or end it in" },
		{ "start,collapsed", "add out=FILE" },
		{ "loop=1m,file=%t.jfr", "lacks async-profiler's 'loop': write dir=" },
		{ "include=java/*", "--focus" },
		{ "span=place", "a method such as com.acme.Orders.place" },
		{ "span=java.lang.String.*", "outside the JDK's core" },
		{ "zzzzzz", "see 'sigwalk help options'" },
		{ "event=wall,cpu", "join several events with +" },
		{ "event=cpu+", "expected cpu, wall" },
		{ "interval=10", "with its unit" },
		{ "interval=99us", "expected 100us to 1h" },
		{ "interval=-1ms", "bad value '-1ms'" },
		{ "duration=1m30", "expected a time" },
		{ "duration=99999999999999999999d", "expected 1ms to 3650d" },
		{ "depth=8193", "expected 1 to 8192" },
		{ "depth=4294967297", "expected 1 to 8192" },
		{ "engine=fast", "auto|perf|timer" },
		{ "threads=maybe", "true or false" },
		{ "signal=SIGKILL", "expected SIGPROF" },
		{ "out", "out needs a value" },
		{ "out=%x.html", "unknown '%x'" },
		{ "label=a b=c", "a key of letters" },
		{ "service=a\033b", "control character" },
		{ "tenant=a", "no effect without push" },
		{ "keep=1h", "no effect without dir" },
		{ "idle,out=x.html", "idle samples nothing" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		ck_assert_msg(parse(cases[i][0]) < 0, "%s was accepted", cases[i][0]);
		ck_assert_msg(strstr(error.text, cases[i][1]), "%s: %s", cases[i][0], error.text);
	}
}
END_TEST

START_TEST(text_past_the_limits_is_refused)
{
	static char text[OPTIONS_MAX_TEXT + 2] = "service=";

	memset(text + strlen(text), 'x', 128);
	ck_assert_int_lt(parse(text), 0);
	ck_assert_str_eq(error.text, "service is too long: the limit is 127 bytes");
	memset(text, ',', OPTIONS_MAX_TEXT + 1);
	ck_assert_int_lt(parse(text), 0);
}
END_TEST

START_TEST(paths_become_absolute)
{
	ck_assert_int_eq(chdir("/usr"), 0);
	setenv("HOME", "/home/100%", 1);
	assert_means("dir=prof,out=~/%p.html", "out=/home/100%%/%p.html,dir=/usr/prof");
}
END_TEST

START_TEST(a_name_gains_what_it_has_no_place_for)
{
	static const char *const cases[][2] = {
		{ "a.b/cpu.pb.gz", "a.b/cpu-7-wall.pb.gz" },
		{ "x.y.html", "x.y-7-wall.html" },
		{ "a.b/profile", "a.b/profile-7-wall" },
		{ "%e/%p.folded", "wall/7.folded" },
		{ "%%p%t.pprof", "%p19700102T000000Z-7-wall.pprof" },
	};
	struct pattern_values values = { 7, 86400, EVENT_WALL, true, true };
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		ck_assert_int_eq(pattern_expand(cases[i][0], &values, path, &error), 0);
		ck_assert_str_eq(path, cases[i][1]);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, defaults_are_as_documented);
	tcase_add_test(tests, wall_interval_follows_interval_unless_given);
	tcase_add_test(tests, untidy_text_means_the_same_as_tidy);
	tcase_add_test(tests, async_profilers_options_mean_ours);
	tcase_add_test(tests, mistakes_are_named);
	tcase_add_test(tests, text_past_the_limits_is_refused);
	tcase_add_test(tests, paths_become_absolute);
	tcase_add_test(tests, a_name_gains_what_it_has_no_place_for);
}
