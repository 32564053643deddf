// Loads as many classes as its first argument says, prints "ready", and then, until its input closes, times the
// longest gap between two looks at the clock. The loop polls for safepoints, so a pause of the VM shows as a gap.
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

public class ManyClasses {
    static volatile boolean done;
    static volatile long longestNanos;

    static void watchClock() {
        for (long last = System.nanoTime(); !done; ) {
            long now = System.nanoTime();
            longestNanos = Math.max(longestNanos, now - last);
            last = now;
        }
    }

    public static void main(String[] args) throws Exception {
        String template = ClassZoo.template();
        ClassZoo.Cage cage = new ClassZoo.Cage();
        List<Object> kept = new ArrayList<>();
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            String number = Integer.toString(100_000 + i).substring(1);
            byte[] bytes = template.replace("00000", number).getBytes(StandardCharsets.ISO_8859_1);
            kept.add(cage.define(bytes).getConstructor().newInstance());
        }
        new Thread(ManyClasses::watchClock).start();
        Thread.sleep(2000);
        longestNanos = 0;
        System.out.println("ready");
        System.in.read();
        done = true;
        System.out.println("truth longestPauseMillis " + longestNanos / 1e6);
        System.out.println("truth classes " + kept.size());
    }
}
