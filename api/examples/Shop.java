// A small service with one of each fault that the guide looks for. It runs for args[0] seconds.
// -Dparses=N makes parsing slower, as a bad commit would.
import java.util.ArrayList;
import java.util.List;
import sigwalk.Sigwalk;

public class Shop {
    static final int PARSES = Integer.getInteger("parses", 1);
    static final List<byte[]> RECENT_ORDERS = new ArrayList<>();
    static final Stock STOCK = new Stock();
    static volatile long total;
    static volatile byte[] receipt;

    static final class Stock {
        synchronized void reserve() throws InterruptedException {
            Thread.sleep(2); // a call to a database, with the lock held
        }
    }

    static void parseOrder() {
        long hash = total;
        for (int i = 0; i < PARSES * 300_000; i++) {
            hash = (hash ^ hash >>> 7) * 31 + i;
        }
        total = hash;
    }

    static void applyDiscount() {
        long price = total;
        for (int i = 0; i < 300_000; i++) {
            price = (price ^ price >>> 9) * 33 + i;
        }
        total = price;
    }

    static void priceCart() {
        for (int i = 0; i < 4; i++) {
            applyDiscount();
        }
    }

    static void checkFraud() throws InterruptedException {
        Thread.sleep(150);
    }

    static void rememberOrder() {
        synchronized (RECENT_ORDERS) {
            RECENT_ORDERS.add(new byte[16 << 10]);
        }
    }

    static void printReceipt() {
        receipt = new byte[128 << 10];
    }

    static void checkout(int order) throws InterruptedException {
        parseOrder();
        priceCart();
        if (order % 100 == 50) {
            checkFraud();
        }
        STOCK.reserve();
        rememberOrder();
        printReceipt();
    }

    static void serve(long deadline) {
        for (int order = 0; System.nanoTime() < deadline; order++) {
            try (Sigwalk.Scope span = Sigwalk.span("checkout")) {
                checkout(order);
            } catch (InterruptedException e) {
                return;
            }
        }
    }

    public static void main(String[] args) {
        long deadline = System.nanoTime() + (args.length > 0 ? Long.parseLong(args[0]) : 3) * 1_000_000_000;
        for (int i = 0; i < 3; i++) {
            new Thread(() -> serve(deadline), "worker-" + i).start();
        }
    }
}
