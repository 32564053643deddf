// Prints its pid, runs the main class named by its first argument, and halts when its input closes.
// A halt runs no shutdown hooks, so that an exit costs only the JVM's work and its agents'.
import java.io.File;
import java.util.Arrays;

public class Metered {
    public static void main(String[] args) throws Exception {
        System.out.println("pid " + new File("/proc/self").getCanonicalFile().getName());
        new Thread(() -> {
            try {
                Class.forName(args[0]).getMethod("main", String[].class)
                        .invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
                System.out.println("returned");
            } catch (ReflectiveOperationException e) {
                e.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        }, "metered").start();
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
