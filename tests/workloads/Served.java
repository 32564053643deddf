// What the servers' workloads share: work that is named after its request, a pool with other work too, and a client.
// Truth: each inX runs only for the route that is named so, and otherWork for no request.
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;

public class Served {
    public static final String TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
    public static final ThreadFactory DAEMONS = task -> {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        return thread;
    };
    public static final ExecutorService POOL = Executors.newFixedThreadPool(2, DAEMONS);
    static volatile long sink;

    /** A fixed amount of work, of about that many milliseconds. */
    public static void burn(int millis) {
        long value = sink;
        for (int i = 0; i < millis * 400_000; i++) {
            value = value * 31 + (value >>> 7) + i;
        }
        sink = value;
    }

    public static void inHandler() {
        burn(14);
    }

    public static void inPool() {
        burn(14);
    }

    public static void inAsync() {
        burn(14);
    }

    public static void inTraced() {
        burn(14);
    }

    public static void otherWork() {
        burn(9);
    }

    public static void get(int port, String path) throws IOException {
        HttpURLConnection connection =
                (HttpURLConnection) URI.create("http://127.0.0.1:" + port + path).toURL().openConnection();
        if (path.contains("traced")) {
            connection.setRequestProperty("traceparent", "00-" + TRACE + "-00f067aa0ba902b7-01");
        }
        try (InputStream body = connection.getInputStream()) {
            while (body.read() >= 0) {
                sink++;
            }
        }
    }

    /** Asks for each path several times, with a number for each #, and gives the pool other work meanwhile. */
    public static void visit(int port, String... paths) throws IOException {
        for (int round = 0; round < 10; round++) {
            for (String path : paths) {
                POOL.execute(Served::otherWork);
                get(port, path.replace("#", Integer.toString(round)));
            }
        }
    }
}
