/* request.h - answers one client of the control channel. Context: that client's thread. */
#pragma once

#include "agent/engine/engine.h"

void request_serve(struct engine *engine, int socket);
