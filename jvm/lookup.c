#include "jvm/lookup.h"

bool lookup_threw(JNIEnv *jni)
{
	bool pending = (*jni)->ExceptionCheck(jni);

	if (pending)
		(*jni)->ExceptionClear(jni);
	return pending;
}

jclass lookup_class(JNIEnv *jni, const char *name)
{
	jclass class = (*jni)->FindClass(jni, name);

	return lookup_threw(jni) ? NULL : class;
}

jclass lookup_lasting_class(JNIEnv *jni, const char *name)
{
	jclass local = lookup_class(jni, name), lasting = (*jni)->NewGlobalRef(jni, local);

	(*jni)->DeleteLocalRef(jni, local);
	return lasting;
}

jfieldID lookup_field(JNIEnv *jni, jclass class, const char *name, const char *type)
{
	jfieldID field = class ? (*jni)->GetFieldID(jni, class, name, type) : NULL;

	return lookup_threw(jni) ? NULL : field;
}

jmethodID lookup_method(JNIEnv *jni, jclass class, const char *name, const char *signature)
{
	jmethodID method = class ? (*jni)->GetMethodID(jni, class, name, signature) : NULL;

	return lookup_threw(jni) ? NULL : method;
}

jmethodID lookup_static_method(JNIEnv *jni, jclass class, const char *name, const char *signature)
{
	jmethodID method = class ? (*jni)->GetStaticMethodID(jni, class, name, signature) : NULL;

	return lookup_threw(jni) ? NULL : method;
}
