/* sender.h - where HotSpot's interpreter is given its caller's stack pointer. Context: signal. */
#pragma once

#include "platform/arch/guard.h"

unsigned jumps_sender_register(struct guard *guard);
