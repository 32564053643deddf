// One virtual thread, with a label if args[0] says so, yields in batches.
// Truth: it prints the nanoseconds of a yield in the fastest batch, which other load has disturbed least.
import sigwalk.Sigwalk;

public class VirtualYieldCost {
    static final int BATCHES = 200;
    static final int YIELDS = 10_000;

    static double batch() {
        long start = System.nanoTime();
        for (int i = 0; i < YIELDS; i++) {
            Thread.yield();
        }
        return (double) (System.nanoTime() - start) / YIELDS;
    }

    public static void main(String[] args) throws Exception {
        Thread.startVirtualThread(() -> {
            if (args[0].equals("labelled") && !Sigwalk.setLabel("endpoint", "checkout")) {
                throw new IllegalStateException("no label");
            }
            double fastest = Double.MAX_VALUE;
            for (int i = 0; i < BATCHES; i++) {
                fastest = Math.min(fastest, batch());
            }
            System.out.println("truth yield " + fastest);
        }).join();
    }
}
