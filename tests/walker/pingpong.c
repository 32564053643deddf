/* The C half of the workload JniPingPong. */
#include <jni.h>
#include <signal.h>

static volatile jlong sink;

static void on_signal(int signo)
{
	for (int i = 0; i < 500; i++)
		sink += signo;
}

__attribute__((noinline)) static jlong raise_and_work(jlong x)
{
	signal(SIGURG, on_signal);
	raise(SIGURG);
	return x + sink;
}

__attribute__((noinline)) static jlong call_back(JNIEnv *jni, jclass class, jint levels, jlong x)
{
	static jmethodID up;

	if (!up)
		up = (*jni)->GetStaticMethodID(jni, class, "up", "(IJ)J");
	x = (*jni)->CallStaticLongMethod(jni, class, up, levels, x);
	return (*jni)->ExceptionCheck(jni) ? 0 : x;
}

JNIEXPORT jlong JNICALL Java_JniPingPong_down(JNIEnv *jni, jclass class, jint levels, jlong x)
{
	return 1 + (levels > 0 ? call_back(jni, class, levels, x) : raise_and_work(x));
}
