// Runs a workload's root on the thread worker-0, for the seconds in its first argument.
import java.util.concurrent.FutureTask;

public class Worker {
    interface Root { long run(long deadline) throws Throwable; }

    static long spin(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = (x ^ (x >>> 7)) * 31 + i;
        }
        return x;
    }

    static void run(String[] args, Root root) throws Exception {
        long deadline = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        FutureTask<Long> task = new FutureTask<>(() -> {
            try {
                return root.run(deadline);
            } catch (Throwable t) {
                throw new AssertionError(t);
            }
        });
        new Thread(task, "worker-0").start();
        System.out.println("checksum " + task.get());
        System.out.println("ok");
    }
}
