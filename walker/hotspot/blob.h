/* blob.h - the VM's own tables from a pc to its CodeBlob. Context: signal. */
#pragma once

#include "platform/arch/guard.h"
#include "walker/hotspot/layout.h"

enum blob_kind {
	BLOB_STUB,
	BLOB_NMETHOD,
	BLOB_NATIVE_NMETHOD, /* the wrapper of a native method */
};

/* Zero if no live blob holds the pc. */
uintptr_t blob_find(struct guard *guard, uintptr_t pc);
/* Asks for the code at the pc, and for what finding its blob reads first. */
void blob_prefetch(uintptr_t pc);
enum blob_kind blob_kind_of(struct guard *guard, uintptr_t blob);
bool blob_is_named(struct guard *guard, uintptr_t blob, const char first_eight[8]);
/* True for the blobs that hold the intrinsics. */
bool blob_holds_routines(struct guard *guard, uintptr_t blob);
uintptr_t blob_address(struct guard *guard, uintptr_t blob, const struct blob_place *place);
struct address_range blob_range(struct guard *guard, uintptr_t blob);
/* In bytes, with the return address. Zero for a stub that does not declare one. */
uintptr_t blob_frame_size(struct guard *guard, uintptr_t blob);
/* The first pc after the prologue. */
uintptr_t blob_frame_complete(struct guard *guard, uintptr_t blob);
