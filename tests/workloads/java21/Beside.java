// Requests that wait 150 ms in db and 50 ms in cache, beside many other threads. args[0] is the kind of them all:
// 200 platform threads that wake ten times a second, or 2,000 idle virtual ones.
// Truth: each span trace0 to trace7 holds that split. With "loop", an event loop has two requests at once, and another
// thread ends the first after 300 ms and the second after a second: the first holds none of the second's time.
import java.util.concurrent.locks.LockSupport;
import sigwalk.Sigwalk;

public class Beside {
    static void nap(int millis) {
        LockSupport.parkNanos(millis * 1_000_000L);
    }

    static void db() { nap(150); }
    static void cache() { nap(50); }

    static void serve() {
        for (int i = 0; i < 8; i++) {
            try (Sigwalk.Scope span = Sigwalk.span("request", "trace" + i)) {
                db();
                cache();
            }
            nap(70);
        }
    }

    static void overlap() throws InterruptedException {
        Sigwalk.Scope first = Sigwalk.span("first");
        db();
        Sigwalk.Scope second = Sigwalk.span("second");
        Thread.ofPlatform().start(() -> {
            nap(150);
            first.close();
            nap(700);
            second.close();
            nap(500);
        }).join();
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("loop")) {
            overlap();
            return;
        }
        boolean isVirtual = args[0].equals("virtual");
        Thread.Builder threads = isVirtual ? Thread.ofVirtual() : Thread.ofPlatform().daemon();
        for (int i = 0; i < (isVirtual ? 2000 : 200); i++) {
            threads.start(() -> {
                while (true) {
                    nap(isVirtual ? 60_000 : 100);
                }
            });
        }
        nap(700);
        threads.name("server").start(Beside::serve).join();
    }
}
