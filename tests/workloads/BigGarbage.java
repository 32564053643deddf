/** Drops large arrays as fast as it makes them, but for ten that it keeps. */
public class BigGarbage {
    static final int SIZE = 2_000_000;
    static final byte[][] KEPT = new byte[10][];
    static volatile Object sink;

    static byte[] keep() {
        return new byte[SIZE];
    }

    static void drop() {
        sink = new byte[SIZE];
        for (int i = 0; i < 50; i++) {
            sink = new byte[10_000];
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            if (i % 50 == 0 && i / 50 < KEPT.length) {
                KEPT[i / 50] = keep();
            }
            drop();
            Thread.sleep(1);
        }
    }
}
