// One thread works for args[0] seconds, as hard all the time. Halfway it stalls for 200 ms, in another function.
// Truth: it prints when the stall began and ended, in milliseconds since the epoch.
public class Stall {
    static volatile long sink;

    static void work(long until) {
        while (System.currentTimeMillis() < until) {
            for (int i = 0; i < 20_000; i++) {
                sink += i;
            }
        }
    }

    static void stall(long until) {
        while (System.currentTimeMillis() < until) {
            for (int i = 0; i < 20_000; i++) {
                sink ^= i;
            }
        }
    }

    public static void main(String[] args) {
        long half = (long) (Double.parseDouble(args[0]) * 500);
        work(System.currentTimeMillis() + half);
        long start = System.currentTimeMillis();
        stall(start + 200);
        work(start + half);
        System.out.println("truth from " + start + "\ntruth to " + (start + 200));
    }
}
