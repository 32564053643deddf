// Threads that wait for what others hold. args: the scene; platform or virtual; monitor or lock; seconds.
//   shares: a thread waits in reserve while others hold a lock, to sleep in refresh or to compute in index. It prints
//           the share of the waiting that refresh caused, which is about 70%.
//   chain:  first waits for second, which waits for third, which sleeps in query. Others wait for no lock.
//   cycle:  left and right each hold what the other waits for.
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

public class Holders {
    static boolean isVirtual, isMonitor;
    static long deadline;

    static class Stock {
        final ReentrantLock lock = new ReentrantLock();

        void with(Runnable body) {
            if (isMonitor) {
                synchronized (this) {
                    body.run();
                }
                return;
            }
            lock.lock();
            try {
                body.run();
            } finally {
                lock.unlock();
            }
        }
    }

    static Thread start(String name, Runnable task) {
        return Planted.start(isVirtual, () -> {
            Thread.currentThread().setName(name);
            task.run();
        });
    }

    static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    static void refresh() { Planted.nap(21_000_000); }
    static void index() { Planted.burnUntil(System.nanoTime() + 9_000_000); }
    static void query() { Planted.nap(3600_000_000_000L); }
    static void reserve(Stock stock) { stock.with(() -> { }); }

    static void shares() {
        Stock stock = new Stock();
        Semaphore[] turns = {new Semaphore(0), new Semaphore(0)};
        Semaphore taken = new Semaphore(0);
        Runnable[] tasks = {Holders::refresh, Holders::index};
        long[] waited = new long[2];
        for (int i = 0; i < 2; i++) {
            int which = i;
            start("worker-" + which, () -> {
                while (true) {
                    turns[which].acquireUninterruptibly();
                    stock.with(() -> {
                        taken.release();
                        tasks[which].run();
                    });
                }
            });
        }
        for (int turn = 0; System.nanoTime() < deadline; turn++) {
            turns[turn % 2].release();
            taken.acquireUninterruptibly();
            long start = System.nanoTime();
            reserve(stock);
            waited[turn % 2] += System.nanoTime() - start;
        }
        System.out.println("truth refresh " + 100.0 * waited[0] / (waited[0] + waited[1]));
    }

    static void chain() {
        Stock outer = new Stock(), inner = new Stock();
        CountDownLatch hasInner = new CountDownLatch(1), hasOuter = new CountDownLatch(1);
        start("third", () -> inner.with(() -> {
            hasInner.countDown();
            query();
        }));
        await(hasInner);
        start("second", () -> outer.with(() -> {
            hasOuter.countDown();
            reserve(inner);
        }));
        await(hasOuter);
        start("first", () -> reserve(outer));
        start("permit", () -> new Semaphore(0).acquireUninterruptibly());
        start("future", () -> new CompletableFuture<Object>().join());
    }

    static void cycle() {
        Stock[] stocks = {new Stock(), new Stock()};
        CountDownLatch both = new CountDownLatch(2);
        for (int i = 0; i < 2; i++) {
            Stock own = stocks[i], other = stocks[1 - i];
            start(i == 0 ? "left" : "right", () -> own.with(() -> {
                both.countDown();
                await(both);
                reserve(other);
            }));
        }
    }

    public static void main(String[] args) throws Exception {
        isVirtual = args[1].equals("virtual");
        isMonitor = args[2].equals("monitor");
        deadline = System.nanoTime() + (long) (Double.parseDouble(args[3]) * 1e9);
        if (args[0].equals("shares")) {
            start("waiter", Holders::shares).join();
            return;
        }
        if (args[0].equals("chain")) {
            chain();
        } else {
            cycle();
        }
        Planted.nap((deadline - System.nanoTime()) / 2);
        System.gc();
        Planted.nap(deadline - System.nanoTime());
    }
}
