// Run with one carrier. Truth: for a second, `pinned` sleeps in a class initialiser, which holds the carrier, so the
// threads named `late` cannot start. `parked` waits all that time without a carrier.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

public class VirtualPinned {
    static final CountDownLatch HELD = new CountDownLatch(1);

    static class Slow {
        static {
            HELD.countDown();
            for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end;) {
                LockSupport.parkNanos(end - System.nanoTime());
            }
        }
    }

    static void pinned() {
        new Slow();
    }

    static void parked() {
        while (true) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.startVirtualThread(VirtualPinned::parked);
        Thread holder = Thread.startVirtualThread(VirtualPinned::pinned);
        HELD.await();
        for (int i = 0; i < 10; i++) {
            Thread.ofVirtual().name("late").start(() -> {});
        }
        holder.join();
        System.out.println("ok");
    }
}
