// Runs the workload named by its first argument, lets the compilers go quiet, prints "lingering" and waits for its
// input to close. What the process spends after that is the cost of its exit alone.
import java.util.Arrays;

public class Linger {
    public static void main(String[] args) throws Exception {
        Class.forName(args[0]).getMethod("main", String[].class)
                .invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
        Thread.sleep(2000);
        System.out.println("lingering");
        System.in.read();
    }
}
