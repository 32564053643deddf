// Calls methods that an option may mark, and which return, throw and hand work on. It knows nothing of sigwalk.
// It runs args[0] rounds, and says "ready" after the first. With a second argument it uses a CompletableFuture too.
import java.util.concurrent.CompletableFuture;

public class Orders {
    static boolean usesFuture;

    static long place(long amount, double price) throws Exception {
        Served.inHandler();
        Served.POOL.submit(Served::inPool).get();
        if (usesFuture) {
            CompletableFuture.runAsync(Served::inAsync, Served.POOL).get();
        }
        return amount * (long) price;
    }

    synchronized void refuse() {
        try {
            Integer.parseInt("none");
        } catch (NumberFormatException own) {
            Served.inTraced();
        }
        throw new IllegalStateException("refused");
    }

    public static void main(String[] args) throws Exception {
        long total = 0;
        usesFuture = args.length > 1;
        for (int round = 0; round < Integer.parseInt(args[0]); round++) {
            total += place(2, 3);
            try {
                new Orders().refuse();
            } catch (IllegalStateException refused) {
                total += refused.getStackTrace().length;
            }
            Served.otherWork();
            if (round == 0) {
                System.out.println("ready");
            }
        }
        System.out.println("truth total " + total);
    }
}
