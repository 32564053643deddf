// args[0] short virtual threads queue for one lock and yield while they hold it, so they keep changing carriers.
// Truth: every wait for the lock is under VirtualThread.run > job.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.ReentrantLock;

public class VirtualHandoff {
    static final ReentrantLock LOCK = new ReentrantLock();

    static void job() {
        LOCK.lock();
        Thread.yield();
        LOCK.unlock();
    }

    public static void main(String[] args) {
        for (int left = Integer.parseInt(args[0]); left > 0; left -= 100) {
            try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
                for (int i = 0; i < 100; i++) {
                    executor.execute(VirtualHandoff::job);
                }
            }
        }
    }
}
