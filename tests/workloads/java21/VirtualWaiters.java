// After args[0] labelled virtual threads have come and gone, 4000 park until a line comes on stdin.
// Truth: a quarter, started directly, wait in few with group=few; the rest, from an executor, wait in many.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import sigwalk.Sigwalk;

public class VirtualWaiters {
    static final int PARKED = 4000;
    static final CountDownLatch ARRIVED = new CountDownLatch(PARKED);
    static final AtomicInteger REFUSED = new AtomicInteger();

    static void label(String group) {
        if (!Sigwalk.setLabel("group", group)) {
            REFUSED.incrementAndGet();
        }
    }

    static void park() {
        ARRIVED.countDown();
        while (true) {
            LockSupport.park();
        }
    }

    static void few() {
        label("few");
        park();
    }

    static void many() {
        park();
    }

    public static void main(String[] args) throws Exception {
        try (ExecutorService passing = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = Integer.parseInt(args[0]); i > 0; i--) {
                passing.execute(() -> label("gone"));
            }
        }
        ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
        for (int i = 0; i < PARKED; i++) {
            if (i % 4 == 0) {
                Thread.startVirtualThread(VirtualWaiters::few);
            } else {
                executor.execute(VirtualWaiters::many);
            }
        }
        ARRIVED.await();
        System.out.println("refused " + REFUSED);
        System.in.read();
        java.lang.ref.Reference.reachabilityFence(executor);
    }
}
