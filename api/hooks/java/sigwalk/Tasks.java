package java.sigwalk;

import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.RunnableScheduledFuture;

/** Has a span follow its work to other threads. */
public final class Tasks {
    private static final Class<?> CARRIER = Spans.jdkClass("jdk.internal.misc.CarrierThread");
    private static final Notes<Handed> QUEUED = new Notes<>();
    private static final Notes<Handed> STAGES = new Notes<>();

    private static Object virtualScheduler;

    private Tasks() {}

    private static final class Handed extends Note {
        final long since; // zero if the wait is not wanted

        Handed(Object task, long innermost, long outermost, long since) {
            super(task, innermost, outermost);
            this.since = since;
        }
    }

    /** Null if the thread is in no span. */
    private static Handed handed(Object task, boolean isTimed) {
        long thread = Spans.thread();
        long span = task == null ? 0 : Spans.innermost(thread);
        if (span >= 0) {
            return span == 0 ? null : new Handed(task, span, span, 0);
        }
        return new Handed(task, -span, Spans.outermost(thread), isTimed ? System.nanoTime() : 0);
    }

    private static void note(Notes<Handed> notes, Object task, boolean isTimed) {
        try {
            Handed handed = handed(task, isTimed);
            if (handed != null) {
                notes.add(task, handed);
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }

    private static long enter(Handed handed) {
        return handed == null ? 0 : Spans.enter(handed.innermost, handed.outermost, handed.since);
    }

    public static void queued(Object task) {
        note(QUEUED, task, true);
    }

    /** A delay is no wait for the pool, and a periodic task outlives whatever began it. */
    public static void scheduled(Object task) {
        if (!((RunnableScheduledFuture<?>) task).isPeriodic()) {
            note(QUEUED, task, false);
        }
    }

    /** The parts of a divided task wait for each other, which is not what delays their request. */
    public static void forked(Object task) {
        note(QUEUED, task, !(Thread.currentThread() instanceof ForkJoinWorkerThread));
    }

    /** A virtual thread that is woken is no work of whoever woke it. The pool is null only for such. */
    public static void forked(Object task, Object pool) {
        if (pool == null || pool == virtualScheduler) {
            return;
        }
        if (((ForkJoinPool) pool).getFactory().getClass().getName().startsWith("java.lang.VirtualThread")) {
            virtualScheduler = pool;
        } else {
            forked(task);
        }
    }

    /** As a queued task begins. */
    public static long enter(Object task) {
        try {
            return Thread.currentThread().getClass() == CARRIER ? 0 : enter(QUEUED.take(task));
        } catch (Throwable failure) {
            Spans.failed(failure);
            return 0;
        }
    }

    /** Stands in for a pool's call of the task. */
    @Hidden
    public static void run(Runnable task) {
        long link = enter(task);
        try {
            task.run();
        } finally {
            Spans.end(link);
        }
    }

    /** A stage of a CompletableFuture belongs to whoever added it, and not to whoever completes the one before. */
    public static void staged(Object stage) {
        note(STAGES, stage, false);
    }

    /** A stage may be tried several times, so its note stays. */
    public static long enterStage(Object stage) {
        try {
            return enter(STAGES.newest(stage));
        } catch (Throwable failure) {
            Spans.failed(failure);
            return 0;
        }
    }

    /** Only for a task that the program cannot get back. */
    public static Runnable wrap(Runnable task) {
        try {
            Handed handed = handed(task, false);
            return handed == null ? task : new Wrapped(task, handed.innermost, handed.outermost);
        } catch (Throwable failure) {
            Spans.failed(failure);
            return task;
        }
    }

    private static final class Wrapped implements Runnable {
        private final Runnable task;
        private final long innermost;
        private final long outermost;

        Wrapped(Runnable task, long innermost, long outermost) {
            this.task = task;
            this.innermost = innermost;
            this.outermost = outermost;
        }

        @Hidden
        @Override
        public void run() {
            long link = Spans.enter(innermost, outermost, 0);
            try {
                task.run();
            } finally {
                Spans.end(link);
            }
        }
    }
}
