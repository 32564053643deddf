// Prints the nanoseconds that an empty span and a reading of the clock take, on a virtual thread if args[0] says so.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import sigwalk.Sigwalk;

public class SpanCost {
    static final int SPANS = 2_000_000, ROUNDS = 7;
    static long sink;

    static void mark(String traceId) {
        for (int i = 0; i < SPANS; i++) {
            Sigwalk.span("checkout", traceId).close();
        }
    }

    static void readClock() {
        for (int i = 0; i < SPANS; i++) {
            sink = System.nanoTime();
        }
    }

    static void measure(String name, Runnable work) {
        double[] nanos = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            work.run();
            nanos[round] = (System.nanoTime() - start) / (double) SPANS;
        }
        java.util.Arrays.sort(nanos);
        System.out.println("truth " + name + " " + nanos[ROUNDS / 2]);
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = args[0].equals("virtual")
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newSingleThreadExecutor();
        pool.submit(() -> measure("clock", SpanCost::readClock)).get();
        pool.submit(() -> measure("plain", () -> mark(null))).get();
        pool.submit(() -> measure("traced", () -> mark("4bf92f3577b34da6a3ce929d0e0e4736"))).get();
        pool.shutdown();
    }
}
