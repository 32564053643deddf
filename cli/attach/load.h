/* load.h - has a process whose thread is at a safe point load the library. Context: the helper. */
#pragma once

#include "cli/attach/safe_point.h"

/* -EAGAIN if the process has ended or called exec meanwhile. */
int load_through(struct remote *remote, const struct safe_point_map *map, struct tracee *tracee,
		 bool was_asleep, const char *library, struct error *error);
