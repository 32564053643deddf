// A thread, virtual if args[0] says so, is woken by notify and by signal while its waker keeps the lock.
// Truth: it prints the nanoseconds from each wake-up until the lock was back. The time before that is no wait.
// The waits are long, since virtual threads may be polled only ten times a second.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

public class Retakes {
    static final class Inbox {}

    static final int TURNS = 2;
    static final Inbox INBOX = new Inbox();
    static final ReentrantLock LOCK = new ReentrantLock();
    static final Condition HAS_MAIL = LOCK.newCondition();
    static long wokenAt;

    static long afterNotify() throws InterruptedException {
        synchronized (INBOX) {
            while (wokenAt == 0) {
                INBOX.wait();
            }
            return System.nanoTime() - wokenAt;
        }
    }

    static long afterSignal() throws InterruptedException {
        LOCK.lock();
        try {
            while (wokenAt == 0) {
                HAS_MAIL.await();
            }
            return System.nanoTime() - wokenAt;
        } finally {
            LOCK.unlock();
        }
    }

    static void wake(Runnable waker) throws InterruptedException {
        wokenAt = System.nanoTime();
        waker.run();
        Thread.sleep(1000);
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = args[0].equals("virtual")
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newSingleThreadExecutor();
        long notified = 0;
        long signalled = 0;
        for (int turn = 0; turn < TURNS; turn++) {
            wokenAt = 0;
            Future<Long> waited = pool.submit(Retakes::afterNotify);
            Thread.sleep(500);
            synchronized (INBOX) {
                wake(INBOX::notify);
            }
            notified += waited.get();
            wokenAt = 0;
            waited = pool.submit(Retakes::afterSignal);
            Thread.sleep(500);
            LOCK.lock();
            wake(HAS_MAIL::signal);
            LOCK.unlock();
            signalled += waited.get();
        }
        pool.shutdown();
        System.out.println("truth afterNotify " + notified + "\ntruth afterSignal " + signalled);
    }
}
