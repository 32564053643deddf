// Truth: `leak` keeps 59 MiB. `session` never holds more than 20 MiB, but its objects live long enough to be promoted.
// With an argument it then waits for a line on stdin.
import java.util.ArrayList;
import java.util.List;

public class Promoted {
    static final List<Object> KEPT = new ArrayList<>();
    static final Object[] RING = new Object[20_000];
    static int next;
    static volatile Object sink;

    static void leak() {
        KEPT.add(new byte[1024]);
    }

    static void garbage() {
        for (int i = 0; i < 20; i++) {
            sink = new byte[1024];
        }
    }

    static void session() {
        for (int i = 0; i < 5; i++) {
            RING[next++ % RING.length] = new byte[1024];
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 60_000; i++) {
            leak();
            garbage();
            session();
        }
        System.out.println("ok");
        if (args.length > 0) {
            System.in.read();
        }
    }
}
