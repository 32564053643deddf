// Java and C call each other three levels deep; at the bottom C works inside a signal handler.
// Truth: beneath workloadRoot the frames down > Java_JniPingPong_down > call_back > up repeat in that order,
// and on_signal is reached only through raise_and_work. Run with -Djava.library.path.
public class JniPingPong {
    static native long down(int levels, long x);

    static long up(int levels, long x) {
        return down(levels - 1, Worker.spin(x, 100));
    }

    static long workloadRoot(long deadline) {
        System.loadLibrary("pingpong");
        long x = 1;
        while (System.nanoTime() < deadline) {
            x = down(3, x);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Worker.run(args, JniPingPong::workloadRoot);
    }
}
