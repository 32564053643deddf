/* object_class.h - the class of a Java object. Context: thread, with the heap known. */
#pragma once

#include "platform/arch/guard.h"

void object_class_prepare(void);

/* Believe it only if the heap has not moved meanwhile. */
uintptr_t object_class_of(struct guard *guard, uintptr_t object);
uintptr_t object_class_parent(struct guard *guard, uintptr_t klass);

/* As in "Ljava/lang/Object;". "" if it cannot be read, or is too long. */
void object_class_signature(struct guard *guard, uintptr_t klass, char *signature, size_t size);

/* The offset of a field that the VM adds to the class, from JDK 21. Zero if there is none. */
int object_class_injected_field(struct guard *guard, uintptr_t klass, const char *name);
