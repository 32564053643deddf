/* named.h - what JVMTI says of a class and its methods. Context: a Java thread. */
#pragma once

#include <jvmti.h>
#include <stdbool.h>
#include <stdint.h>

struct named_method {
	const struct named_class *class;
	struct named_method *next;
	jmethodID id;
	uint32_t lines_size;
	uint16_t name_size, signature_size;
	bool native, hidden;
	char bytes[]; /* the name, the signature, and the lines as HotSpot compresses them */
};

/* Methods that were named together. */
struct named_class {
	struct named_class *next;
	struct named_method *methods;
	jweak class;
	uint64_t serial;
	size_t memory; /* bytes, with the methods */
	uint16_t name_size, file_size;
	bool unloaded;
	char bytes[]; /* the name and the file */
};

/* NULL if the class cannot be named. Leaves out methods that cannot. */
struct named_class *named_describe(jvmtiEnv *jvmti, JNIEnv *jni, jclass class, const jmethodID *ids,
				   size_t count);
void named_free(JNIEnv *jni, struct named_class *class);
