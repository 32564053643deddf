#include "platform/base/java_names.h"

#include "platform/base/array.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

/* The JDK puts a serial number after each of these. */
static const char *const numbered[] = {
	"$$Lambda",
	"$Proxy",
	"jdk/proxy",
	"GeneratedMethodAccessor",
	"GeneratedConstructorAccessor",
	"GeneratedSerializationConstructorAccessor",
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

/* Where the part of a name ends once its serial number, if it has one, is left off. */
static const char *without_serial(const char *start, const char *end)
{
	const char *stem = end;

	while (stem > start && isdigit((unsigned char)stem[-1]))
		stem--;
	if (stem < end && ends_with(start, stem, "$$Lambda$"))
		stem--;
	for (size_t i = 0; stem < end && i < ARRAY_COUNT(numbered); i++)
		if (ends_with(start, stem, numbered[i]))
			return stem;
	return end;
}

void names_print_class(struct writer *out, struct byte_slice name)
{
	/* A hidden class: HotSpot joins its address with '+', and JVMTI with '.'. */
	const char *address =
		memmem(name.at, name.size, "+0x", 3) ?: memchr(name.at, '.', name.size);
	const char *end = address ? address : name.at + name.size;

	for (const char *part = name.at; part < end;) {
		const char *slash = memchr(part, '/', end - part) ?: end;

		print_with(out, (struct byte_slice){ part, without_serial(name.at, slash) - part },
			   '.');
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
