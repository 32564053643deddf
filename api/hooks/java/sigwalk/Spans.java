package java.sigwalk;

/** The library's spans. An id of zero stands for none, and is harmless everywhere. */
public final class Spans {
    private static final Class<?> VIRTUAL_THREAD = jdkClass("java.lang.VirtualThread");

    private static volatile boolean hasWarned;

    private Spans() {}

    /** Begins the span of a marked method. */
    public static long begin(long keptName) {
        return begin0(thread(), keptName, null, null);
    }

    /** Ends what {@link #begin} or {@link #enter} returned. */
    public static void end(long id) {
        if (id != 0) {
            end0(thread(), id);
        }
    }

    /** Has the thread work for a span of another thread, or of none. */
    static long enter(long innermost, long outermost, long queuedSince) {
        return innermost == 0 ? 0 : enter0(thread(), innermost, outermost, queuedSince);
    }

    /** Zero on a platform thread. */
    static long thread() {
        Thread thread = Thread.currentThread();
        return thread.getClass() == VIRTUAL_THREAD ? thread.getId() : 0;
    }

    /** Null if this JDK has none. */
    static Class<?> jdkClass(String name) {
        try {
            return Class.forName(name, false, null);
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }

    /** Says once that a hook has failed. */
    static void failed(Throwable cause) {
        if (hasWarned || cause instanceof VirtualMachineError) {
            return;
        }
        hasWarned = true;
        log("some work is not in its span: " + (cause.getCause() == null ? cause : cause.getCause()));
    }

    public static native void log(String line);

    /** Copies a name into the library for good. */
    public static native long keep(String name);

    private static native long begin0(long thread, long keptName, String name, String traceId);
    private static native void end0(long thread, long id);
    private static native long enter0(long thread, long innermost, long outermost, long queuedSince);

    /** Negated if the outermost is another, or if time in queues is wanted. */
    static native long innermost(long thread);
    static native long outermost(long thread);
    static native boolean isOpen(long id);

    // Spans that belong to no thread. An inner one is inside the caller's. Closing may give new texts.
    static native long open(long thread, boolean isInner, long keptName, String name, String traceId);
    static native boolean isSampled(long id);
    static native void close(long id, String name, String traceId);
    static native void abandon(long id);
}
