/* program.h - what can be told about a command before it runs. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct program {
	char path[PATH_MAX];  /* of its file, or of a script's interpreter; empty if not found */
	bool is_java;	      /* the JDK's `java` itself */
	const char *obstacle; /* why the loader will not preload into it, or NULL */
};

void program_inspect(const char *command, struct program *program);
