#include "formats/other_formats.h"

#include "platform/base/array.h"
#include "platform/base/text.h"

#include <string.h>

#define FOLD_IT "; fold its stacks first"
#define NOT_A_PROFILE ", not a profile"
#define UNPACK_IT "; unpack it first, as only gzip is read"
#define PAGE "it is a page; give the pprof or folded file instead"
#define PICTURE "it is a picture or other XML; give the pprof or folded file instead"
#define PERF "it is perf's own data; give what `perf script` prints instead"
#define UTF16 "it is UTF-16 text; save it as UTF-8"
#define CALLGRIND "it is Callgrind's output, which has no whole stacks"

/* The first that matches counts. */
static const struct other_format {
	const char *start;  /* in any letter case */
	const char *within; /* somewhere after that, unless NULL */
	const char *advice;
} formats[] = {
	{ "<!doctype svg", NULL, PICTURE },
	{ "<!doctype", NULL, PAGE },
	{ "<html", NULL, PAGE },
	{ "<?xml", NULL, PICTURE },
	{ "<svg", NULL, PICTURE },
	{ "PERFILE2", NULL, PERF },
	{ "2ELIFREP", NULL, PERF },
	{ "\xff\xfe", NULL, UTF16 },
	{ "\xfe\xff", NULL, UTF16 },
	{ "{", "speedscope", "it is speedscope's JSON" FOLD_IT },
	{ "{", "\"traceEvents\"", "it is a Chrome trace" FOLD_IT },
	{ "{", "\"nodes\"", "it is a CPU profile of Chrome or Node" FOLD_IT },
	{ "{", "\"meta\"", "it is JSON, such as the Firefox Profiler's" FOLD_IT },
	{ "{", "\"", "it is JSON; give pprof, JFR or folded stacks instead" },
	{ "[{", NULL, "it is JSON; give pprof, JFR or folded stacks instead" },
	{ "# callgrind format", NULL, CALLGRIND },
	{ "version: 1", "creator:", CALLGRIND },
	{ "heap_v2/", NULL, "it is jemalloc's heap profile; fold it with `jeprof --collapsed`" },
	{ "--- symbol", NULL, "it is from gperftools' `pprof --raw`; give the original profile" },
	{ "goroutine ", "]:", "it is a dump of goroutines; ask Go for debug=0 or debug=1" },
	{ "", "Full thread dump", "it is a dump of Java threads" FOLD_IT },
	{ "--- Execution profile ---", NULL,
	  "it is async-profiler's summary; have it write jfr or collapsed" },
	{ "go 1.", " trace", "it is a Go trace; `go tool trace -pprof` makes a profile of it" },
	{ "JAVA PROFILE 1.0", NULL, "it is a Java heap dump" NOT_A_PROFILE },
	{ "Nettrace", NULL, "it is a .NET trace" FOLD_IT },
	{ "gmon", NULL, "it is gprof's data, which has no whole stacks" },
	{ "\177ELF", NULL, "it is a program or a core dump" NOT_A_PROFILE },
	{ "PK\3\4", NULL, "it is a zip archive" UNPACK_IT },
	{ "\x28\xb5\x2f\xfd", NULL, "it is compressed with zstd" UNPACK_IT },
	{ "\3757zXZ", NULL, "it is compressed with xz" UNPACK_IT },
	{ "BZh", NULL, "it is compressed with bzip2" UNPACK_IT },
	{ "\x04\x22\x4d\x18", NULL, "it is compressed with lz4" UNPACK_IT },
	{ "version https://git-lfs", NULL, "it is a pointer of Git LFS; run `git lfs pull`" },
};

const char *other_format_advice(const char *head, size_t size)
{
	size_t mark = strlen(TEXT_BYTE_ORDER_MARK);
	size_t skipped = size >= mark && memcmp(head, TEXT_BYTE_ORDER_MARK, mark) == 0 ? mark : 0;

	while (skipped < size && head[skipped] && strchr(" \t\r\n", head[skipped]))
		skipped++;
	head += skipped;
	size -= skipped;
	for (const struct other_format *format = formats; format < formats + ARRAY_COUNT(formats);
	     format++)
		if (size >= strlen(format->start) &&
		    strncasecmp(head, format->start, strlen(format->start)) == 0 &&
		    (!format->within || memmem(head, size, format->within, strlen(format->within))))
			return format->advice;
	return NULL;
}
