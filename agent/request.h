/* request.h - answers one client of the control channel. Context: that client's thread. */
#pragma once

#include "base/fd.h"

#include <stdatomic.h>

/* A request that would go on ends soon after `*is_closing` is set. */
void request_serve(const struct fd *socket, const atomic_bool *is_closing);
