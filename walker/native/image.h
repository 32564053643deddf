/* image.h - says which ELF file is mapped at an address, from its headers in memory. */
#pragma once

#include "platform/arch/guard.h"

enum {
	IMAGE_MAX_PATH = 4095,
	IMAGE_MAX_BUILD_ID = 64,
	IMAGE_MAX_NOTES = 32, /* in a segment or section */
};

/* Offsets count from `base`. */
struct image {
	uintptr_t base;	      /* of the ELF header */
	uint64_t link_base;   /* the address that the linker gave `base` */
	uint64_t fingerprint; /* of the identity and the path */
	/* The identity is the build id, or for want of one the first page. */
	uint64_t identity_hash;
	uint32_t identity, identity_size;
	uint32_t has_build_id;
	uint32_t size, path_size;
	uint32_t eh_frame_hdr, dynamic; /* zero if absent */
	uint32_t text, text_end, text_file_offset;
};

/* Context: signal. `path` is the address of the loader's name for the file. */
bool image_describe(struct guard *guard, uintptr_t base, uintptr_t path, struct image *image);

/* Context: signal. As identity_hash has it. */
bool image_hash(struct guard *guard, uintptr_t address, size_t size, uint64_t *hash);
