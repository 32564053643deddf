// Runs args[0] virtual threads, a hundred at a time, that each open a span. With "elsewhere" as args[1], another thread
// closes it after the first has ended. One more thread then works in the span "last".
// Truth: it prints how many KiB of private, anonymous mappings the process gained for good.
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import sigwalk.Sigwalk;

public class VirtualSpans {
    static volatile long sink;

    static long dataKibibytes() throws Exception {
        String status = Files.readString(Path.of("/proc/self/status"));
        return Long.parseLong(status.replaceAll("(?s).*VmData:\\s*(\\d+).*", "$1"));
    }

    static void churn(ExecutorService pool, int threads, boolean elsewhere) throws Exception {
        for (int done = 0; done < threads; done += 100) {
            List<Future<Sigwalk.Scope>> spans = new ArrayList<>();
            for (int i = 0; i < 100; i++) {
                spans.add(pool.submit(() -> {
                    Sigwalk.Scope span = Sigwalk.span("quick");
                    if (!elsewhere) {
                        span.close();
                    }
                    return span;
                }));
            }
            for (Future<Sigwalk.Scope> span : spans) {
                span.get().close();
            }
        }
    }

    static void last() {
        try (Sigwalk.Scope span = Sigwalk.span("last")) {
            for (int i = 0; i < 50_000_000; i++) {
                sink += i;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        try (ExecutorService pool = Executors.newVirtualThreadPerTaskExecutor()) {
            churn(pool, 100, false);
            long before = dataKibibytes();
            churn(pool, Integer.parseInt(args[0]), args[1].equals("elsewhere"));
            System.out.println("truth grown " + (dataKibibytes() - before));
            pool.submit(VirtualSpans::last).get();
        }
    }
}
