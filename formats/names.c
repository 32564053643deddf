#include "formats/names.h"

#include "platform/base/array.h"

#include <string.h>

#define DIGITS "0123456789"

/* What comes before a serial number, in the JVM's generated classes and in thread frames. */
static const char *const numbered[] = {
	"$$Lambda$",
	"$$Lambda/",
	"LambdaForm$MH.",
	"LambdaForm$DMH.",
	"LambdaForm$BMH.",
	"LambdaForm$MH/",
	"LambdaForm$DMH/",
	"LambdaForm$BMH/",
	"$Proxy",
	"jdk.proxy",
	"jdk/proxy",
	"GeneratedMethodAccessor",
	"GeneratedConstructorAccessor",
	"GeneratedSerializationConstructorAccessor",
	" tid=",
};

/* A hidden class ends in its address, after a slash, a dot, a plus sign or an underscore. */
static size_t address_length(const char *at)
{
	size_t digits = strchr("/.+_", at[0]) && strncmp(at + 1, "0x", 2) == 0
				? strspn(at + 3, DIGITS "abcdef")
				: 0;

	return digits >= 12 ? 3 + digits : 0;
}

/* JDK 8 and 11 follow a lambda's number with a hash code, as JFR does a hidden class's address. */
static size_t hash_length(const char *at)
{
	size_t digits = at[0] == '/' || at[0] == '.' ? strspn(at + 1, DIGITS) : 0;

	return digits && at[1 + digits] != 'x' ? 1 + digits : 0;
}

/* Copies a prefix from `numbered` and skips its number. False if there is none at `*from`. */
static bool drop_number(char **to, const char **from)
{
	for (size_t i = 0; i < ARRAY_COUNT(numbered); i++) {
		size_t size = **from == numbered[i][0] ? strlen(numbered[i]) : 0;

		if (!size || strncmp(*from, numbered[i], size) != 0)
			continue;

		const char *end = *from + size + strspn(*from + size, DIGITS);
		size_t kept = size - (strchr("$/.", numbered[i][size - 1]) != NULL);

		if (end == *from + size || *end == 'x')
			continue;
		end += hash_length(end);
		*to = (char *)memmove(*to, *from, kept) + kept;
		*from = end;
		return true;
	}
	return false;
}

void names_make_stable(char *name)
{
	const char *from = name;

	while (*from) {
		if (address_length(from))
			from += address_length(from) + hash_length(from + address_length(from));
		else if (!drop_number(&name, &from))
			*name++ = *from++;
	}
	*name = '\0';
}
