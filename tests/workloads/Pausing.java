// Has the JVM collect many times, once by request, and stop for a dump of its threads. It ends in a quiet moment.
public class Pausing {
    static Object[] kept = new Object[1 << 14];

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 600_000; i++) {
            kept[i % kept.length] = new byte[1000];
        }
        Thread.getAllStackTraces();
        kept = null;
        System.gc();
        Thread.sleep(300);
    }
}
