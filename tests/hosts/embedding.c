/* usage: embedding LIBJVM CLASSPATH [LIBSIGWALK OPTIONS]
 * Creates a JVM and runs CpuSplit in it. With a library, it then starts profiling from C. */
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <jni.h>

static void *function_in(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_NOW);

	expect(handle && dlsym(handle, name));
	return dlsym(handle, name);
}

int main(int argc, char **argv)
{
	JavaVMOption classpath = { 0 };
	JavaVMInitArgs arguments = { JNI_VERSION_1_8, 1, &classpath, JNI_FALSE };
	JavaVM *vm;
	JNIEnv *jni;

	expect(argc >= 3 && asprintf(&classpath.optionString, "-Djava.class.path=%s", argv[2]) > 0);

	jint (*create)(JavaVM **, JNIEnv **, void *) = function_in(argv[1], "JNI_CreateJavaVM");

	expect(create(&vm, &jni, &arguments) == JNI_OK);
	if (argc == 5)
		expect(((int (*)(const char *))function_in(argv[3], "sigwalk_start"))(argv[4]) ==
		       0);

	jclass class = (*jni)->FindClass(jni, "CpuSplit");
	jobject words = (*jni)->NewObjectArray(jni, 1, (*jni)->FindClass(jni, "java/lang/String"),
					       (*jni)->NewStringUTF(jni, "0.6"));

	(*jni)->CallStaticVoidMethod(
		jni, class, (*jni)->GetStaticMethodID(jni, class, "main", "([Ljava/lang/String;)V"),
		words);
	expect(!(*jni)->ExceptionCheck(jni));
	return (*vm)->DestroyJavaVM(vm);
}
