/* stand_in.h - defines a function of glibc's, for the libraries in a release to find on musl. */
#pragma once

/* A prototype gives each its name, since the headers and the compiler have their own ideas of it.
 */
#define STAND_IN(type, name, parameters)                                                           \
	__attribute__((visibility("default"))) type stand_in_##name parameters __asm__(#name);     \
	type stand_in_##name parameters
