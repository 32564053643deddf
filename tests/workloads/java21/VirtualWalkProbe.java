// Probes virtual threads just after a yield, when most of their frames are still frozen, while the collector runs.
// It needs tests/agents/compare.c. Truth: at each probe, sigwalk's walk equals JVMTI's.
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;

public class VirtualWalkProbe {
    static BooleanSupplier probe;
    static volatile Object garbage;

    static void descend(Random random, int depth) {
        if (depth == 0) {
            Thread.yield();
        } else if (random.nextBoolean()) {
            descend(random, depth - 1);
        } else {
            tiny(random, depth - 1);
        }
        garbage = new byte[1000];
        if (depth % 16 == 0) {
            probe.getAsBoolean();
            Thread.yield();
        }
    }

    static void tiny(Random random, int depth) { descend(random, depth); }

    public static void main(String[] args) throws Exception {
        Class<?> natives = Class.forName("WalkProbe");
        probe = (BooleanSupplier) natives.getDeclaredField("PROBE").get(null);
        List<Thread> threads = new ArrayList<>();
        for (int t = 0; t < 4; t++) {
            Random random = new Random(t);
            threads.add(Thread.startVirtualThread(() -> {
                for (int i = Integer.parseInt(args[0]); i > 0; i--) {
                    descend(random, 150);
                    if (i % 100 == 0) {
                        System.gc();
                    }
                }
            }));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        natives.getDeclaredMethod("report").invoke(null);
    }
}
