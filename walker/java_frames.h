/* java_frames.h - whether the direct walker can walk this process's Java threads. Context: any. */
#pragma once

#include "walker/hotspot/layout.h"
#include "walker/openj9/layout.h"

static inline bool java_frames_are_known(void)
{
	return hotspot_reached(HOTSPOT_OBJECTS) || openj9_is_ready();
}
