// Splits one thread's wall time 50/20/30 between sleeping, parking and running.
// Truth: the "truth" lines it prints, in milliseconds. The argument is the length of the run in seconds.
import java.util.concurrent.locks.LockSupport;

public class WallSplit {
    static final int ROUNDS = 5;

    static void phaseSleep(long nanos) throws InterruptedException {
        Thread.sleep(nanos / 1_000_000);
    }

    static void phasePark(long nanos) {
        LockSupport.parkNanos(nanos);
    }

    static void phaseRun(long nanos) {
        long end = System.nanoTime() + nanos;
        while (System.nanoTime() < end) {
            // Only time passes.
        }
    }

    static void workloadRoot(long unit) throws InterruptedException {
        long sleep = 0, park = 0, run = 0;
        for (int round = 0; round < ROUNDS; round++) {
            long t0 = System.nanoTime();
            phaseSleep(5 * unit);
            long t1 = System.nanoTime();
            phasePark(2 * unit);
            long t2 = System.nanoTime();
            phaseRun(3 * unit);
            sleep += t1 - t0;
            park += t2 - t1;
            run += System.nanoTime() - t2;
        }
        System.out.println("truth phaseSleep " + sleep / 1_000_000);
        System.out.println("truth phasePark " + park / 1_000_000);
        System.out.println("truth phaseRun " + run / 1_000_000);
    }

    public static void main(String[] args) throws Exception {
        workloadRoot((long) (Double.parseDouble(args[0]) * 1e9) / ROUNDS / 10);
        System.out.println("ok");
    }
}
