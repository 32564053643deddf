// Threads, virtual ones if args[1] says so, take turns at locks of several kinds args[0] times, while others sit idle.
// Truth: it prints the nanoseconds that each site waited. The idle pool, latch and conditions are no contention.
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

public class LockWaits {
    static final class Ledger {}

    static final Ledger LEDGER = new Ledger();
    static final Lock REENTRANT = new ReentrantLock(true);
    static final Lock WRITE = new ReentrantReadWriteLock(true).writeLock();
    static final Lock STAMPED = new StampedLock().asWriteLock();
    static final Map<String, Long> WAITED = new ConcurrentHashMap<>();

    static void hold(String site, long askedAt) {
        WAITED.merge(site, System.nanoTime() - askedAt, Long::sum);
        LockSupport.parkNanos(2_000_000);
    }

    static void viaMonitor() {
        long askedAt = System.nanoTime();
        synchronized (LEDGER) {
            hold("viaMonitor", askedAt);
        }
    }

    static void via(String site, Lock lock) {
        long askedAt = System.nanoTime();
        lock.lock();
        hold(site, askedAt);
        lock.unlock();
    }

    static void viaReentrant() {
        via("viaReentrant", REENTRANT);
    }

    static void viaWrite() {
        via("viaWrite", WRITE);
    }

    static void viaStamped() {
        via("viaStamped", STAMPED);
    }

    static Object idle() throws InterruptedException {
        Lock own = new ReentrantLock();
        own.lock();
        own.newCondition().await(30, TimeUnit.MILLISECONDS);
        new CountDownLatch(1).await(30, TimeUnit.MILLISECONDS);
        synchronized (own) {
            own.wait(30);
        }
        return own;
    }

    static void contend(ExecutorService pool, int turns, Runnable site) throws Exception {
        List<Future<?>> tasks = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            tasks.add(pool.submit(() -> {
                for (int turn = 0; turn < turns; turn++) {
                    site.run();
                }
            }));
        }
        for (Future<?> task : tasks) {
            task.get();
        }
    }

    public static void main(String[] args) throws Exception {
        int turns = Integer.parseInt(args[0]);
        ExecutorService pool = args[1].equals("virtual")
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newFixedThreadPool(8);
        // So that no thread waits for a class to be loaded while it is timing a lock.
        hold("warmUp", System.nanoTime());
        WAITED.clear();
        pool.submit(LockWaits::idle).get();
        contend(pool, turns, LockWaits::viaMonitor);
        contend(pool, turns, LockWaits::viaReentrant);
        contend(pool, turns, LockWaits::viaWrite);
        contend(pool, turns, LockWaits::viaStamped);
        pool.shutdown();
        WAITED.forEach((site, nanos) -> System.out.println("truth " + site + " " + nanos));
    }
}
