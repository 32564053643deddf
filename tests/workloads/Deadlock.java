// Two threads, virtual ones if there is an args[1], deadlock on a monitor and a ReentrantLock for args[0] seconds.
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
        for (Runnable task : new Runnable[] {Deadlock::atMonitor, Deadlock::atLock}) {
            if (args.length > 1) {
                Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
                continue;
            }
            Thread thread = new Thread(task);
            thread.setDaemon(true);
            thread.start();
        }
        BOTH_HOLD.await();
        System.out.println("ok");
        Thread.sleep(1000 * Long.parseLong(args[0]));
    }
}
