// Spends a given number of milliseconds of CPU time, or if that is 0 the time until input arrives, in
// main > round > outer > inner.
// Truth: those callers, and that the divisions in `inner` take most of the time.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class CallerChain {
    static long divisor = 3;

    static long inner(long x) {
        return x / divisor / divisor + 0x7654321987654321L;
    }

    static long outer(long x) { return inner(x) ^ 5; }

    static long round(long x) {
        for (int i = 0; i < 20_000; i++) {
            x = outer(x);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        ThreadMXBean bean = ManagementFactory.getThreadMXBean();
        System.out.println("ready");
        long nanos = Long.parseLong(args[0]) * 1_000_000, start = bean.getCurrentThreadCpuTime(), x = 1;
        while (nanos > 0 ? bean.getCurrentThreadCpuTime() - start < nanos : System.in.available() == 0) {
            for (int i = 0; i < 20; i++) {
                x = round(x);
            }
        }
        System.out.println("truth cpuMillis " + (bean.getCurrentThreadCpuTime() - start) / 1_000_000);
        System.out.println("checksum " + x);
    }
}
