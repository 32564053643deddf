/* no_regex.c - stands in for libc's regcomp, which can take exponential time. */
#include <regex.h>

int regcomp(regex_t *preg, const char *pattern, int cflags)
{
	(void)preg, (void)pattern, (void)cflags;
	return REG_BADPAT;
}
