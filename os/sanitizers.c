#include "os/sanitizers.h"

#include "base/array.h"
#include "os/imports.h"

#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */
#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL void __lsan_disable(void);
OPTIONAL void __lsan_enable(void);
OPTIONAL void __msan_scoped_disable_interceptor_checks(void);
OPTIONAL void __msan_scoped_enable_interceptor_checks(void);
OPTIONAL void AnnotateIgnoreReadsBegin(const char *file, int line);
OPTIONAL void AnnotateIgnoreReadsEnd(const char *file, int line);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
 */

/* A handler may interrupt the sanitizer itself, and reads stacks that it has poisoned.
 * ThreadSanitizer takes every clone for a fork, and a checker of descriptors would take ours for
 * the host's. */
void sanitizers_prepare(void)
{
	static const char *const unwatched[] = { "memcpy", "memmove", "memset",	 "memcmp",
						 "strlen", "strcmp",  "strncmp", "clock_gettime",
						 "clone",  "close" };

	imports_bind_own(unwatched, ARRAY_COUNT(unwatched));
}

void sanitizers_enter(void)
{
	if (__lsan_disable)
		__lsan_disable();
	if (__msan_scoped_disable_interceptor_checks)
		__msan_scoped_disable_interceptor_checks();
	if (AnnotateIgnoreReadsBegin)
		AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

void sanitizers_leave(void)
{
	if (AnnotateIgnoreReadsEnd)
		AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
	if (__msan_scoped_enable_interceptor_checks)
		__msan_scoped_enable_interceptor_checks();
	if (__lsan_enable)
		__lsan_enable();
}
