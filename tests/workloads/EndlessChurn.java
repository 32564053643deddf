// Never settles: it loads and drops classes, starts and ends threads, and burns CPU in stacks that never repeat.
// Truth: the JVM's own memory levels off, so any growth is the profiler's.
import java.util.Random;

public class EndlessChurn {
    static final Random RANDOM = new Random(1);
    static final int DEPTH = 300;
    static volatile long sink = 1;

    static long left(int depth) { return wander(depth) + 1; }
    static long right(int depth) { return wander(depth) + 2; }

    static long wander(int depth) {
        if (depth == 0) {
            return ThreadChurn.spin(sink);
        }
        return RANDOM.nextBoolean() ? left(depth - 1) : right(depth - 1);
    }

    static void workloadRoot() {
        for (int i = 0; i < 100; i++) {
            sink = wander(DEPTH);
        }
    }

    public static void main(String[] args) throws Exception {
        long deadline = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        byte[] payload = ClassChurn.payloadBytes();
        for (int round = 0; System.nanoTime() < deadline; round++) {
            Thread worker = new Thread(EndlessChurn::workloadRoot, "worker-" + round);
            worker.start();
            worker.join();
            sink = ClassChurn.loadAndRun(payload, sink);
            if (round % 32 == 0) {
                System.gc();
            }
        }
        System.out.println("ok");
    }
}
