// A hot loop that is inlined beside boxing, after which C2 says little that is true of its code.
// Truth: nearly all time is in workloadRoot > round > mix, and once the program is warm none is in `cold`.
public class InlinedLoop {
    static Object sink;
    static boolean isWarm;

    static long mix(long x) {
        for (int i = (int) (x & 63) + 400; i > 0; i--) {
            x = (x ^ (x >>> 29)) * 0x2545F4914F6CDD1DL + 1;
        }
        return x;
    }

    static long cold(long x) {
        Long boxed = x;
        sink = boxed;
        return x + (boxed >>> 60);
    }

    static long round(long x) {
        return mix(isWarm ? x : cold(x));
    }

    static long workloadRoot(long deadline) {
        long x = 1;
        for (int turn = 0; System.nanoTime() < deadline; turn++) {
            isWarm = turn > 30_000 || turn % 2 == 0;
            x = round(x);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Worker.run(args, InlinedLoop::workloadRoot);
    }
}
