package java.sigwalk;

/**
 * Follows tasks into a ThreadPoolExecutor after an attach. A worker that has started never leaves the old runWorker,
 * so it is in a task's span from one call of getTask to the next.
 */
public final class Workers {
    private static final ThreadLocal<Long> LINK = new ThreadLocal<>();

    private Workers() {}

    public static void took(Object task) {
        long link = task == null ? 0 : Tasks.enter(task);
        try {
            if (link != 0) {
                LINK.set(link);
            }
        } catch (Throwable failure) {
            Spans.end(link);
            Spans.failed(failure);
        }
    }

    public static void finished() {
        try {
            Long link = LINK.get();
            if (link != null) {
                LINK.set(null);
                Spans.end(link);
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }

    /** A new worker's first task does not come by getTask. */
    @Hidden
    public static void run(Runnable task) {
        if (LINK.get() == null) {
            Tasks.run(task);
        } else {
            task.run();
        }
    }
}
