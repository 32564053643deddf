package sigwalk;

import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * Lets a program profile itself, label its threads' work and mark its requests.
 *
 * <p>A native library does the work. {@link #start} loads the one in this jar, unless it is there already as an agent.
 * Until then the other methods do nothing, and an agent that is attached later is noticed within a second.
 */
public final class Sigwalk {
    private static final long LOOK_AGAIN_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final Class<?> VIRTUAL_THREAD = findVirtualThread();
    private static final int MOST_KEPT_NAMES = 1024;
    private static final ConcurrentHashMap<String, Long> KEPT_NAMES = new ConcurrentHashMap<>();

    private static volatile boolean loaded;
    private static volatile boolean predatesSpans;
    private static volatile long lookAgainAt = System.nanoTime();

    private Sigwalk() {}

    /** Ends a span, or puts a label back as it was. Close a label's on the thread that set it. */
    public interface Scope extends AutoCloseable {
        @Override
        void close();
    }

    /** Whether the library is in this JVM. */
    public static boolean isLoaded() {
        if (!loaded) {
            loaded = hasNatives() || (Library.linkIfPresent() && hasNatives());
            lookAgainAt = System.nanoTime() + LOOK_AGAIN_NANOS;
        }
        return loaded;
    }

    static boolean hasNatives() {
        try {
            return loaded0();
        } catch (UnsatisfiedLinkError absent) {
            return false;
        }
    }

    /**
     * Starts a recording, which is written by {@link #stop}, after its duration, or at exit.
     *
     * @param options such as {@code "event=cpu+alloc,out=%e.pb.gz"}, or null for the defaults
     * @return false if the library cannot be loaded on this system, after a line on standard error that says why
     * @throws IllegalStateException with the reason, if the recording cannot start
     */
    public static boolean start(String options) {
        if (!isLoaded() && !(Library.link() && isLoaded())) {
            return false;
        }
        Library.prepareFor(options);
        return succeed(start0(options));
    }

    /**
     * Ends the newest recording and writes it.
     *
     * @return false if the library is not loaded
     * @throws IllegalStateException if there is none, or it cannot be written
     */
    public static boolean stop() {
        return isLoaded() && succeed(stop0());
    }

    /**
     * Writes the newest recording so far, and goes on recording.
     *
     * @param path as for the option {@code out}
     * @return false if the library is not loaded
     * @throws IllegalStateException if there is none, or it cannot be written
     */
    public static boolean dump(String path) {
        Objects.requireNonNull(path, "path");
        return isLoaded() && succeed(dump0(path));
    }

    /**
     * Labels the current thread's samples from now on. A null or empty value removes the label.
     *
     * @return false, with nothing changed, if the library is not loaded, the key is empty or
     *     reserved, or the thread's labels would take more than 480 bytes
     */
    public static boolean setLabel(String key, String value) {
        Objects.requireNonNull(key, "key");
        return takesLabels() && setLabel0(virtualThreadId(), key, value);
    }

    /** As {@link #setLabel}, for the length of a try-with-resources block. */
    public static Scope withLabel(String key, String value) {
        Objects.requireNonNull(key, "key");
        String before = takesLabels() ? getLabel0(virtualThreadId(), key) : null;
        setLabel(key, value);
        return () -> setLabel(key, before);
    }

    /** Removes all of the current thread's labels. */
    public static void clearLabels() {
        if (takesLabels()) {
            clearLabels0(virtualThreadId());
        }
    }

    /** As {@link #span(String, String)}, with no trace id. */
    public static Scope span(String name) {
        return span(name, null);
    }

    /**
     * Marks a request on the current thread until the scope is closed. Spans nest, and follow a
     * virtual thread between carriers. Under {@code -javaagent} they follow work to pools too.
     *
     * @param name of which 127 bytes are kept
     * @param traceId of which 63 bytes are kept; may be null
     */
    public static Scope span(String name, String traceId) {
        Objects.requireNonNull(name, "name");
        long span = takesLabels() && !predatesSpans ? beginSpan(name, traceId) : 0;
        return () -> {
            if (span != 0) {
                endSpan0(virtualThreadId(), span);
            }
        };
    }

    private static long beginSpan(String name, String traceId) {
        try {
            Long kept = KEPT_NAMES.get(name);
            if (kept == null && KEPT_NAMES.size() < MOST_KEPT_NAMES) {
                kept = KEPT_NAMES.computeIfAbsent(name, Sigwalk::keepName0);
            }
            return beginSpan0(virtualThreadId(), kept == null ? 0 : kept, name, traceId);
        } catch (UnsatisfiedLinkError olderAgent) {
            predatesSpans = true;
            return 0;
        }
    }

    /** Looking for the agent costs an exception, which is too much for every label. */
    private static boolean takesLabels() {
        return loaded || (System.nanoTime() - lookAgainAt >= 0 && isLoaded());
    }

    private static boolean succeed(String failure) {
        if (failure != null) {
            throw new IllegalStateException(failure);
        }
        return true;
    }

    /** Zero on a platform thread. */
    private static long virtualThreadId() {
        Thread thread = Thread.currentThread();
        return thread.getClass() == VIRTUAL_THREAD ? thread.getId() : 0;
    }

    private static Class<?> findVirtualThread() {
        try {
            return Class.forName("java.lang.VirtualThread", false, null);
        } catch (ClassNotFoundException | SecurityException beforeJava21) {
            return null;
        }
    }

    // The JVM looks for native methods in its agents too.
    private static native boolean loaded0();
    private static native String start0(String options);
    private static native String stop0();
    private static native String dump0(String path);
    private static native boolean setLabel0(long thread, String key, String value);
    private static native String getLabel0(long thread, String key);
    private static native void clearLabels0(long thread);
    private static native long keepName0(String name);
    private static native long beginSpan0(long thread, long keptName, String name, String traceId);
    private static native void endSpan0(long thread, long span);
}
