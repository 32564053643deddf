// A long method with no call, allocation or backward branch, and so no place where a JVM can stop it.
// Run with no inlining. Truth: nearly all of workloadRoot's time is in churn.
public class Straight {
    static long churn(long x, long by) {
        x = ((((x / by + x) / by + x) / by + x) / by + x) ^ 0x2545F4914F6CDD1DL;
        x = ((((x / by + x) / by + x) / by + x) / by + x) ^ 0x2545F4914F6CDD1DL;
        x = ((((x / by + x) / by + x) / by + x) / by + x) ^ 0x2545F4914F6CDD1DL;
        return ((((x / by + x) / by + x) / by + x) / by + x) ^ 0x2545F4914F6CDD1DL;
    }

    static long workloadRoot(long deadline) {
        long x = 1;
        while (System.nanoTime() < deadline) {
            for (int i = 0; i < 10_000; i++) {
                x = churn(x, (i & 7) + 3);
            }
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Worker.run(args, Straight::workloadRoot);
    }
}
