// Serves args[0] requests, on virtual threads if args[1] says so. Each is a span that sleeps between its parts, and one
// in forty takes a detour of 100 ms of CPU time. With "stuck" as args[2], one more request never ends.
// Truth: only a request with the detour is slow; detour runs in the span "lookup", and render in "render".
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import sigwalk.Sigwalk;

public class Requests {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;
    static volatile Object garbage;
    static int stepsPerMilli;

    static long burn(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = (x ^ (x >>> 7)) * 31 + i;
        }
        return x;
    }

    /** A virtual thread cannot read its CPU time. */
    static void calibrate() {
        for (int round = 0; round < 30; round++) {
            long start = THREADS.getCurrentThreadCpuTime();
            sink = burn(sink, 1_000_000);
            stepsPerMilli = Math.max(stepsPerMilli, (int) (1e12 / (THREADS.getCurrentThreadCpuTime() - start)));
        }
    }

    static void parse() {
        sink = burn(sink, stepsPerMilli);
    }

    static void detour() {
        for (int i = 0; i < 100; i++) {
            garbage = new byte[64 << 10];
            sink = burn(sink, stepsPerMilli);
        }
    }

    static void render() {
        sink = burn(sink, stepsPerMilli);
    }

    static Void rest() throws InterruptedException {
        Thread.sleep(2);
        return null;
    }

    static Void serve(int number) throws InterruptedException {
        try (Sigwalk.Scope request = Sigwalk.span("request", String.format("%032x", number))) {
            parse();
            Thread.sleep(2);
            try (Sigwalk.Scope lookup = Sigwalk.span("lookup")) {
                if (number % 40 == 39) {
                    detour();
                }
                Thread.sleep(2);
            }
            try (Sigwalk.Scope rendering = Sigwalk.span("render")) {
                render();
            }
        }
        return null;
    }

    static Void hang() throws InterruptedException {
        try (Sigwalk.Scope request = Sigwalk.span("stuck \uD83D\uDE00")) {
            detour();
            Thread.sleep(Long.MAX_VALUE);
        }
        return null;
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = args[1].equals("virtual")
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newCachedThreadPool();
        calibrate();
        // So that loading classes does not make the first request slow.
        pool.submit(Requests::rest).get();
        if (args.length > 2) {
            pool.submit(Requests::hang);
        }
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            int number = i;
            pool.submit(() -> serve(number)).get();
        }
        pool.shutdownNow();
    }
}
