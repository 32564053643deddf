// Threads hand tasks to the agent's hooks and take them again, some twice over, with many waiting at once.
// Truth: each hand-off is found exactly once, so "lost" and "extra" are zero.
import java.lang.reflect.Method;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;
import sigwalk.Sigwalk;

@SuppressWarnings("try")
public class HandOffRace {
    static final int THREADS = 4, TASKS = 100_000, WAITING = 1000;
    static final BlockingQueue<Object> QUEUE = new ArrayBlockingQueue<>(WAITING + THREADS * 2);
    static final AtomicInteger LOST = new AtomicInteger(), EXTRA = new AtomicInteger();
    static final CyclicBarrier ALL_DONE = new CyclicBarrier(THREADS);
    static Method queued, enter, end;

    static boolean isFound(Object task) throws Exception {
        long link = (Long) enter.invoke(null, task);
        end.invoke(null, link);
        return link != 0;
    }

    static void hand(Object task) throws Exception {
        queued.invoke(null, task);
        QUEUE.put(task);
    }

    static void race(Object shared) {
        try (Sigwalk.Scope span = Sigwalk.span("request")) {
            for (int i = 0; i < TASKS; i++) {
                hand(i % 10 == 0 ? shared : new Object());
                Object task = QUEUE.take();
                LOST.addAndGet(isFound(task) ? 0 : 1);
                EXTRA.addAndGet(task != shared && isFound(task) ? 1 : 0);
            }
            // A task whose span has ended may be forgotten.
            ALL_DONE.await();
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] args) throws Exception {
        queued = Class.forName("java.sigwalk.Tasks").getMethod("queued", Object.class);
        enter = Class.forName("java.sigwalk.Tasks").getMethod("enter", Object.class);
        end = Class.forName("java.sigwalk.Spans").getMethod("end", long.class);
        Object shared = new Object();
        try (Sigwalk.Scope span = Sigwalk.span("backlog")) {
            for (int i = 0; i < WAITING; i++) {
                hand(new Object());
            }
            for (int i = 1; i < THREADS; i++) {
                new Thread(() -> race(shared)).start();
            }
            race(shared);
        }
        System.out.println("truth lost " + LOST + "\ntruth extra " + EXTRA);
    }
}
