#include "platform/base/java_names.h"

#include "platform/base/array.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define DIGITS "0123456789"

enum {
	/* Fewer digits may be part of a name that someone chose. */
	LEAST_HASH_DIGITS = 5,
	LEAST_ADDRESS_DIGITS = 12,
};

/* A serial number follows each of these, perhaps after a '$', '/' or '.'. The JDK names its
 * generated classes so, and other profilers their threads. */
static const char *const numbered[] = {
	"$$Lambda",
	"LambdaForm$MH",
	"LambdaForm$DMH",
	"LambdaForm$BMH",
	"$Proxy",
	"jdk.proxy",
	"jdk/proxy",
	"GeneratedMethodAccessor",
	"GeneratedConstructorAccessor",
	"GeneratedSerializationConstructorAccessor",
	" tid=",
};

/* A compiler numbers these anew when code is added before them: any digits after a dollar, as in
 * lambda$work$1 and Outer$2; then those of Kotlin, Groovy, Clojure, clang, gcc, rustc, Go and
 * OpenMP. */
static const char *const renumbered[] = {
	"$",	     "$lambda-", "_closure",   "fn__",	    "$eval",
	"$_",	     "'lambda",	 ")#",	       "{lambda#",  "{unnamed type#",
	"{closure#", ".gowrap",	 ".deferwrap", "._omp_fn.", ".omp_outlined..",
};

/* A random word follows each: of CGLIB, Guice, Hibernate, Javassist, Byte Buddy and Mockito. */
static const char *const randomised[] = {
	"CGLIB$$",
	"ByGuice$$",
	"$HibernateProxy$",
	"$HibernateBasicProxy$",
	"$HibernateInstantiator$",
	"_$$_jvst",
	"_$$_javassist_",
	"$ByteBuddy$",
	"$auxiliary$",
	"$accessor$",
	"$original$",
	"$MockitoMock$",
};

static void print_character(struct writer *out, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	if (code == 0 || (code & ~0x7ffU) == 0xd800)
		code = 0xfffd;

	int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	writer_byte(out, (int)(leads[rest] | code >> 6 * rest));
	while (rest-- > 0)
		writer_byte(out, (int)(0x80 | (code >> 6 * rest & 0x3f)));
}

static uint32_t join_surrogates(uint32_t high, uint32_t low)
{
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

static bool is_pair(const uint8_t *at, size_t left)
{
	return left >= 6 && at[0] == 0xed && at[1] >> 4 == 0xa && at[3] == 0xed &&
	       at[4] >> 4 == 0xb;
}

static void print_with(struct writer *out, struct byte_slice text, char slash)
{
	const uint8_t *at = (const uint8_t *)text.at, *end = at + text.size;

	for (; at < end; at++) {
		if (is_pair(at, end - at)) {
			print_character(out, join_surrogates(at[1] << 6 | (at[2] & 0x3f),
							     at[4] << 6 | (at[5] & 0x3f)));
			at += 5;
		} else {
			writer_byte(out, *at == '/' ? slash : *at ? *at : '?');
		}
	}
}

void names_print_text(struct writer *out, struct byte_slice text)
{
	print_with(out, text, '/');
}

void names_print_string(struct writer *out, struct byte_slice bytes, bool utf16)
{
	const uint8_t *at = (const uint8_t *)bytes.at, *end = at + bytes.size;

	for (; !utf16 && at < end; at++)
		print_character(out, *at);
	for (; end - at >= 2; at += 2) {
		uint32_t code = at[0] | at[1] << 8;

		if (code >> 10 == 0xd800 >> 10 && end - at >= 4 && at[3] >> 2 == 0xdc >> 2) {
			at += 2;
			code = join_surrogates(code, at[0] | at[1] << 8);
		}
		print_character(out, code);
	}
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
	size_t size = strlen(suffix);

	return (size_t)(end - start) >= size && memcmp(end - size, suffix, size) == 0;
}

/* Where a name ends once the number at `digits` is left off, or NULL if that is no serial number.
 */
static const char *before_serial(const char *start, const char *digits)
{
	const char *stem = digits - (digits > start && strchr("$/.", digits[-1]));

	for (size_t i = 0; i < ARRAY_COUNT(numbered); i++)
		if (ends_with(start, stem, numbered[i]))
			return stem;
	return NULL;
}

static const char *without_serial(const char *start, const char *end)
{
	const char *digits = end;

	while (digits > start && isdigit((unsigned char)digits[-1]))
		digits--;
	return digits < end ? before_serial(start, digits) ?: end : end;
}

const char *names_class_address(struct byte_slice name)
{
	const char *mark = memmem(name.at, name.size, "+0x", 3) ?: memchr(name.at, '.', name.size);
	const char *slash = mark ? NULL : memrchr(name.at, '/', name.size);

	if (slash && name.at + name.size - slash > LEAST_HASH_DIGITS &&
	    isdigit((unsigned char)slash[1]))
		return slash;
	return mark;
}

/* Tools print a hidden class's address after a slash, a dot, a plus sign or an underscore. */
static size_t address_length(const char *at)
{
	size_t digits = strchr("/.+_", at[0]) && strncmp(at + 1, "0x", 2) == 0
				? strspn(at + 3, DIGITS "abcdef")
				: 0;

	return digits >= LEAST_ADDRESS_DIGITS ? 3 + digits : 0;
}

/* JDK 8 and 11 follow a lambda's number with a hash code, as JFR does a hidden class's address. */
static size_t hash_length(const char *at)
{
	size_t digits = at[0] == '/' || at[0] == '.' ? strspn(at + 1, DIGITS) : 0;

	return digits && at[1 + digits] != 'x' ? 1 + digits : 0;
}

static bool ends_with_one_of(const char *start, const char *end, const char *const *suffixes,
			     size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (end > start && ends_with(start, end, suffixes[i]))
			return true;
	return false;
}

/* Of what comes at `from`, after the part of a name that has been kept. */
static size_t generated_length(const char *kept, const char *kept_end, const char *from)
{
	size_t length = 0;

	if (kept_end > kept && strchr("$t_", kept_end[-1]) &&
	    ends_with_one_of(kept, kept_end, randomised, ARRAY_COUNT(randomised)))
		while (isalnum((unsigned char)from[length]) || from[length] == '_')
			length++;
	else if (isdigit((unsigned char)*from) &&
		 ends_with_one_of(kept, kept_end, renumbered, ARRAY_COUNT(renumbered)))
		length = strspn(from, DIGITS);
	return length;
}

void names_make_closure_stable(char *name)
{
	char *to = strstr(name, ".func");

	if (!to || !memchr(name, '.', (size_t)(to - name)) ||
	    !isdigit((unsigned char)to[strlen(".func")]))
		return;
	for (const char *from = to; (*to = *from); from++)
		to += !isdigit((unsigned char)*from);
}

void names_make_stable(char *name)
{
	char *to = name;

	for (const char *from = name; *from;) {
		size_t digits = strspn(from, DIGITS), skipped = address_length(from);
		const char *stem = digits && from[digits] != 'x' ? before_serial(name, to) : NULL;

		if (stem) {
			to -= to - stem;
			skipped = digits;
		}
		if (skipped)
			from += skipped + hash_length(from + skipped);
		else
			from += skipped = generated_length(name, to, from);
		for (size_t copied = skipped ? 0 : digits ?: 1; copied; copied--)
			*to++ = *from++;
	}
	*to = '\0';
}

void names_print_class(struct writer *out, struct byte_slice name)
{
	const char *end = names_class_address(name) ?: name.at + name.size;

	for (const char *part = name.at; part < end;) {
		const char *slash = memchr(part, '/', end - part) ?: end;
		const char *stem = MAX(without_serial(name.at, slash), part);

		print_with(out, (struct byte_slice){ part, stem - part }, '.');
		if (slash < end)
			writer_byte(out, '.');
		part = slash + 1;
	}
}

void names_print_signature(struct writer *out, struct byte_slice signature)
{
	static const char *const primitives['Z' + 1] = {
		['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
		['I'] = "int",	['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
	};
	size_t dimensions = 0;

	while (dimensions < signature.size && signature.at[dimensions] == '[')
		dimensions++;

	struct byte_slice element = { signature.at + dimensions, signature.size - dimensions };
	uint8_t letter = element.size == 1 ? *element.at : 0;

	if (letter < ARRAY_COUNT(primitives) && primitives[letter])
		writer_text(out, primitives[letter]);
	else if (element.size > 2)
		names_print_class(out, (struct byte_slice){ element.at + 1, element.size - 2 });
	while (dimensions-- > 0)
		writer_text(out, "[]");
}

void names_print_source(struct writer *out, struct byte_slice class_name, struct byte_slice file)
{
	const char *slash = memrchr(class_name.at, '/', class_name.size);

	if (slash && file.size > 0)
		names_print_text(out,
				 (struct byte_slice){ class_name.at, slash + 1 - class_name.at });
	names_print_text(out, file);
}
