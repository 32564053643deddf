/* effect.h - what an instruction of compiled C does to its function's frame. Context: any. */
#pragma once

#include "platform/arch/arch.h"
#include "platform/arch/flow.h"

/* In this order. Offsets count up from the stack pointer as it then is. */
struct effect {
	bool sp_from_fp;	/* the stack pointer is set to the frame pointer */
	bool loses_sp;		/* or changed by an amount that the code does not give */
	int32_t growth;		/* then lowered by this */
	int growth_by_constant; /* and by this many times an earlier instruction's constant */
	int32_t constant;
	unsigned save_count;
	struct {
		enum column column; /* may be COLUMN_COUNT */
		int32_t offset;
	} saves[2];
	bool sets_fp; /* to the address at fp_offset */
	int32_t fp_offset;
	bool restores_fp;
};

struct effect effect_of(const uint8_t code[FLOW_WINDOW]);
