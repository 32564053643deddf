/* no_stderr.c - Debian's archive of liburcu is built for programs, and can reach only a stderr of
 * the library's own. It prints only before it aborts, on paths that the method table never takes.
 */
#include <stdio.h>

/* NOLINTBEGIN: the linker's names */
FILE *__wrap_stderr;

int __wrap___fprintf_chk(void)
{
	return 0;
}
/* NOLINTEND */
