// Allocates about args[0] MiB at each of several sites, in objects of very different sizes, and keeps a few of them.
// Truth: it prints the bytes that the JVM counted for each site. Only what leak allocates stays in use.
import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.Map;

public class AllocSites {
    static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final Map<String, Long> BYTES = new LinkedHashMap<>();
    static final int MIB = 1 << 20;
    static volatile Object sink;
    static Node leaked;

    static final class Node {
        Node next;
        long a, b, c, d, e, f;
    }

    static void tiny() {
        for (int i = 0; i < MIB / 64; i++) {
            sink = new Node();
        }
    }

    static void medium() {
        for (int i = 0; i < MIB / 4096; i++) {
            sink = new String[1024];
        }
    }

    static void large() {
        for (int i = 0; i < 4; i++) {
            sink = new long[MIB / 32];
        }
    }

    static void huge() {
        sink = new byte[MIB];
    }

    static void leak() {
        for (int i = 0; i < MIB / 64 / 4; i++) {
            Node node = new Node();
            node.next = leaked;
            leaked = node;
        }
    }

    static void measure(String name, Runnable site) {
        long id = Thread.currentThread().getId();
        long before = THREADS.getThreadAllocatedBytes(id);
        site.run();
        BYTES.merge(name, THREADS.getThreadAllocatedBytes(id) - before, Long::sum);
    }

    public static void main(String[] args) throws Exception {
        for (int round = Integer.parseInt(args[0]); round > 0; round--) {
            measure("tiny", AllocSites::tiny);
            measure("medium", AllocSites::medium);
            measure("leak", AllocSites::leak);
            measure("large", AllocSites::large);
            measure("huge", AllocSites::huge);
        }
        sink = null;
        System.gc();
        BYTES.forEach((name, bytes) -> System.out.println("truth " + name + " " + bytes));
    }
}
