// Three threads, virtual ones if args[1] says so, do args[0] rounds under endpoint=checkout and endpoint=search.
// Truth: checkout has three times the CPU time of search, and every sample in a method has that method's label.
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import sigwalk.Sigwalk;

public class TwoLabels {
    static volatile Object sink;

    static long burn(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = (x ^ (x >>> 7)) * 31 + i;
        }
        return x;
    }

    static long checkout(long x) {
        Thread.yield();
        return burn(x, 150_000 + (int) (x & 0xffff) * 3);
    }

    static long search(long x) {
        Thread.yield();
        sink = new byte[4096];
        return burn(x, 50_000 + (int) (x & 0xffff));
    }

    static long work(int rounds) {
        long x = 1;
        Sigwalk.setLabel("endpoint", "checkout");
        for (int round = 0; round < rounds; round++) {
            x = checkout(x);
            try (Sigwalk.Scope scope = Sigwalk.withLabel("endpoint", "search")) {
                x = search(x);
            }
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = args[1].equals("virtual")
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newFixedThreadPool(3);
        Callable<Long> task = () -> work(Integer.parseInt(args[0]));
        List<Future<Long>> results = new ArrayList<>();
        for (int i = 0; i < 3; i++) {
            results.add(pool.submit(task));
        }
        for (Future<Long> result : results) {
            System.out.println("checksum " + result.get());
        }
        pool.shutdown();
    }
}
