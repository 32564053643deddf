// Two threads deadlock, one on a monitor and one on a ReentrantLock, for args[0] seconds.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

public class Deadlock {
    static class Ledger { }

    static final Ledger LEDGER = new Ledger();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final CountDownLatch BOTH_HOLD = new CountDownLatch(2);

    static void meet() {
        BOTH_HOLD.countDown();
        while (BOTH_HOLD.getCount() > 0) {
            Thread.yield();
        }
    }

    static void atMonitor() {
        LOCK.lock();
        meet();
        synchronized (LEDGER) {
            LOCK.unlock();
        }
    }

    static void atLock() {
        synchronized (LEDGER) {
            meet();
            LOCK.lock();
        }
    }

    public static void main(String[] args) throws Exception {
        for (Thread thread : new Thread[] {new Thread(Deadlock::atMonitor), new Thread(Deadlock::atLock)}) {
            thread.setDaemon(true);
            thread.start();
        }
        BOTH_HOLD.await();
        Thread.sleep(1000 * Long.parseLong(args[0]));
    }
}
