// Takes orders from its arguments and then from stdin: "burn MILLIS" of CPU time, or "exit STATUS".
// Truth: it prints "ready" whenever it waits for stdin, and burns under burnAsTold on the thread "worker-0".
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Obedient {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static void burnAsTold(long millis) {
        long end = CLOCK.getCurrentThreadCpuTime() + millis * 1_000_000;
        while (CLOCK.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 20_000; i++) {
                sink++;
            }
        }
    }

    static void obey(String order) {
        String[] words = order.split(" ");
        if (words[0].equals("exit")) {
            System.exit(Integer.parseInt(words[1]));
        }
        burnAsTold(Long.parseLong(words[1]));
    }

    public static void main(String[] args) throws Exception {
        Thread.currentThread().setName("worker-0");
        for (String order : args) {
            obey(order);
        }
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String order; (order = orders.readLine()) != null; System.out.println("ready")) {
            obey(order);
        }
    }
}
