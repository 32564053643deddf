package sigwalk;

/** Calls trial.c from interpreted, compiled and inlined frames. */
final class Trial {
    private Trial() {}

    private static native void compare(String[] methods);

    private static void inner() {
        compare(methodsOf(new Throwable().getStackTrace()));
    }

    private static void outer(int depth) {
        if (depth > 0) {
            outer(depth - 1);
        } else {
            inner();
        }
    }

    private static String[] methodsOf(StackTraceElement[] trace) {
        String[] methods = new String[trace.length];
        int count = 0;
        while (count < trace.length && trace[count].getClassName().equals(Trial.class.getName())) {
            methods[count] = trace[count].getMethodName();
            count++;
        }
        return java.util.Arrays.copyOf(methods, count);
    }

    static void run() {
        outer(2);
    }
}
