#include "walker/hotspot/vmstructs.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

static struct {
	uintptr_t fields, field_stride, owner, name, type, offset, address;
	uintptr_t types, type_stride, type_name, size;
} tables;

static const char *text_at(uintptr_t address)
{
	return *(const char *const *)address;
}

static bool read_export(void *libjvm, const char *name, uintptr_t *value)
{
	const uintptr_t *exported = dlsym(libjvm, name);

	*value = exported ? *exported : 0;
	return exported != NULL;
}

bool vmstructs_open(void *libjvm)
{
	return read_export(libjvm, "gHotSpotVMStructEntryArrayStride", &tables.field_stride) &&
	       read_export(libjvm, "gHotSpotVMStructEntryTypeNameOffset", &tables.owner) &&
	       read_export(libjvm, "gHotSpotVMStructEntryFieldNameOffset", &tables.name) &&
	       read_export(libjvm, "gHotSpotVMStructEntryTypeStringOffset", &tables.type) &&
	       read_export(libjvm, "gHotSpotVMStructEntryOffsetOffset", &tables.offset) &&
	       read_export(libjvm, "gHotSpotVMStructEntryAddressOffset", &tables.address) &&
	       read_export(libjvm, "gHotSpotVMTypeEntryArrayStride", &tables.type_stride) &&
	       read_export(libjvm, "gHotSpotVMTypeEntryTypeNameOffset", &tables.type_name) &&
	       read_export(libjvm, "gHotSpotVMTypeEntrySizeOffset", &tables.size) &&
	       read_export(libjvm, "gHotSpotVMTypes", &tables.types) &&
	       read_export(libjvm, "gHotSpotVMStructs", &tables.fields) && tables.fields;
}

static bool equals(const char *text, const char *start, const char *end)
{
	return *text == *start && strncmp(text, start, end - start) == 0 && !text[end - start];
}

static uintptr_t find_field(const char *names)
{
	while (tables.fields && *names) {
		const char *end = strchrnul(names, ' ');
		const char *field = (const char *)memrchr(names, ':', end - names) + 1;

		for (uintptr_t entry = tables.fields; text_at(entry + tables.owner);
		     entry += tables.field_stride)
			if (equals(text_at(entry + tables.owner), names, field - 2) &&
			    equals(text_at(entry + tables.name), field, end))
				return entry;
		names = *end ? end + 1 : end;
	}
	return 0;
}

int vmstructs_offset(const char *names)
{
	uintptr_t entry = find_field(names);

	return entry ? (int)*(const uint64_t *)(entry + tables.offset) : -1;
}

uintptr_t vmstructs_address(const char *names)
{
	uintptr_t entry = find_field(names);

	return entry ? *(const uintptr_t *)(entry + tables.address) : 0;
}

const char *vmstructs_type(const char *names)
{
	uintptr_t entry = find_field(names);

	return entry && text_at(entry + tables.type) ? text_at(entry + tables.type) : "";
}

int vmstructs_size(const char *type)
{
	for (uintptr_t entry = tables.types; entry && text_at(entry + tables.type_name);
	     entry += tables.type_stride)
		if (strcmp(text_at(entry + tables.type_name), type) == 0)
			return (int)*(const uint64_t *)(entry + tables.size);
	return -1;
}

void *vmstructs_flag(const char *name, bool *is_default)
{
	enum {
		ORIGIN_MASK = 15
	};
	uintptr_t flags = vmstructs_address("JVMFlag::flags Flag::flags");
	uintptr_t count = vmstructs_address("JVMFlag::numFlags Flag::numFlags");
	int name_at = vmstructs_offset("JVMFlag::_name Flag::_name");
	int value_at = vmstructs_offset("JVMFlag::_addr Flag::_addr");
	int origin_at = vmstructs_offset("JVMFlag::_flags Flag::_flags");
	int size = vmstructs_size(vmstructs_size("JVMFlag") > 0 ? "JVMFlag" : "Flag");

	if (!flags || !count || name_at < 0 || value_at < 0 || origin_at < 0 || size < 0)
		return NULL;
	for (size_t i = 0; i < *(const size_t *)count; i++) {
		uintptr_t flag = *(const uintptr_t *)flags + i * size;

		if (!text_at(flag + name_at) || strcmp(text_at(flag + name_at), name) != 0)
			continue;
		if (is_default)
			*is_default = (*(const int *)(flag + origin_at) & ORIGIN_MASK) == 0;
		return *(void *const *)(flag + value_at);
	}
	return NULL;
}

bool vmstructs_flag_is_on(const char *name)
{
	const bool *value = vmstructs_flag(name, NULL);

	return value && *value;
}
