/* demangle.h - C++ and Rust names as their authors wrote them. */
#pragma once

#include <stddef.h>

enum {
	DEMANGLE_MAX_SYMBOL = 4096
};

/* Context: the consumer. Leaves out parameters, Rust's hashes and the suffixes of compilers'
 * clones. Any other name is copied. A long one is cut short. */
void demangle(const char *symbol, char *name, size_t size);

/* "parse (lexer.c)", for a static function whose name is also another's. */
void demangle_add_source(char *name, size_t size, const char *path);
