/* naming.h - enters frames in the dictionary, and remembers those that a trace word stands for, so
 * that each is named once in a generation. Context: the consumer. */
#pragma once

#include "consumer/log/dictionary.h"
#include "consumer/methods.h"
#include "platform/base/map.h"
#include "platform/base/writer.h"
#include "walker/native.h"

struct naming {
	struct dictionary *dictionary;
	bool show_hidden;
	struct map known; /* from a trace word to a struct named_frame */
	struct writer text;
};

/* `word` stands for the frame until naming_forget. */
bool naming_recall(const struct naming *naming, uint64_t word, struct named_frame *frame);
struct named_frame naming_remember(struct naming *naming, uint64_t word, struct named_frame frame);
void naming_forget(struct naming *naming);

/* Out of memory, these give the id zero. */
struct named_frame naming_java(struct naming *naming, struct chain chain, bool interpreted);
struct named_frame naming_native(struct naming *naming, const struct native_frame *frame);
struct named_frame naming_kernel(struct naming *naming, uint64_t address);
struct named_frame naming_stub(struct naming *naming, uintptr_t pc, uintptr_t blob_name);
struct named_frame naming_generated(struct naming *naming, const char *list, uintptr_t start,
				    const char *name);
struct named_frame naming_class(struct naming *naming, const char *name);
/* `name` includes its brackets. */
struct named_frame naming_marker(struct naming *naming, const char *name);
/* A stack of only that marker. */
uint32_t naming_marked_stack(struct naming *naming, const char *name);
uint32_t naming_module(struct naming *naming, const struct native_module *module);

/* The name of a frame's innermost function. */
const char *naming_name_of(const struct naming *naming, uint32_t frame);
