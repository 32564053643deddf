// Requests that each have one cause planted in them, for about 150 ms. A span's name is its cause.
// args: how many of each cause; platform or virtual; and what is beside them: nothing, a pool of 200 threads that each
// serve 20 quick requests a second, or 10,000 idle virtual threads.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import sigwalk.Sigwalk;

public class Planted {
    static final long NANOS = 150_000_000;
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static Object[] live;
    static volatile long sink;

    static Thread start(boolean isVirtual, Runnable task) {
        try {
            if (isVirtual) {
                return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
            }
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void burnUntil(long deadline) {
        while (System.nanoTime() < deadline) {
            sink = Worker.spin(sink, 1000);
        }
    }

    static void nap(long nanos) {
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end;) {
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }

    static void collect() {
        for (long end = System.nanoTime() + NANOS; System.nanoTime() < end;) {
            System.gc();
        }
    }

    static void locked(boolean isMonitor, Runnable body) {
        if (isMonitor) {
            synchronized (MONITOR) {
                body.run();
            }
            return;
        }
        LOCK.lock();
        try {
            body.run();
        } finally {
            LOCK.unlock();
        }
    }

    static void request(boolean isVirtual, String cause, Runnable body) throws InterruptedException {
        start(isVirtual, () -> {
            try (Sigwalk.Scope span = Sigwalk.span(cause)) {
                body.run();
            }
        }).join();
    }

    static void crowded(boolean isVirtual) throws InterruptedException {
        Thread[] rivals = new Thread[5 * Runtime.getRuntime().availableProcessors()];
        long deadline = System.nanoTime() + 2 * NANOS;
        for (int i = 0; i < rivals.length; i++) {
            rivals[i] = start(false, () -> burnUntil(deadline));
        }
        request(isVirtual, "runnable", () -> burnUntil(System.nanoTime() + NANOS));
        for (Thread rival : rivals) {
            rival.join();
        }
    }

    static void contended(boolean isVirtual, boolean isMonitor) throws InterruptedException {
        CountDownLatch taken = new CountDownLatch(1);
        start(false, () -> locked(isMonitor, () -> {
            taken.countDown();
            nap(NANOS);
        }));
        taken.await();
        request(isVirtual, "lock", () -> locked(isMonitor, () -> { }));
    }

    public static void main(String[] args) throws Exception {
        boolean isVirtual = args[1].equals("virtual"), isPool = args[2].equals("pool");
        live = new Object[1 << 20];
        for (int i = 0; i < live.length; i++) {
            live[i] = new int[2];
        }
        for (int i = 0; i < (isPool ? 200 : args[2].equals("idle") ? 10_000 : 0); i++) {
            start(!isPool, () -> {
                while (true) {
                    nap(isPool ? 45_000_000 : 3600_000_000_000L);
                    try (Sigwalk.Scope span = Sigwalk.span("other")) {
                        nap(10_000_000);
                        sink = Worker.spin(sink, 5000);
                    }
                }
            });
        }
        nap(4 * NANOS);
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            request(isVirtual, "running", () -> burnUntil(System.nanoTime() + NANOS));
            crowded(isVirtual);
            request(isVirtual, "paused", Planted::collect);
            contended(isVirtual, i % 2 == 0);
            request(isVirtual, "waiting", () -> nap(NANOS));
        }
    }
}
