// Starts a thread every args[0] milliseconds, for ever. It says "ready" first.
public class StartsThreads {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        while (true) {
            Thread.sleep(Long.parseLong(args[0]));
            new Thread().start();
        }
    }
}
