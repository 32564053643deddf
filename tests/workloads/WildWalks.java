// Calls tests/walker/wild_walks.c from beneath interpreted and compiled frames. Arguments: seed, number of walks.
public class WildWalks {
    static native int walk(int seed, int walks);

    static int descend(int depth, int seed, int walks) {
        if (depth > 0) {
            return descend(depth - 1, seed, walks) + (int) Worker.spin(0, 0);
        }
        return walks == 0 ? 0 : walk(seed, walks);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 200; i++) {
            descend(1000, 0, 0);
        }
        System.out.println("truth longWalks " + descend(2000, Integer.parseInt(args[0]), Integer.parseInt(args[1])));
        System.out.println("ok");
    }
}
