// Burns CPU seconds (first argument) beneath lambdas, a method reference and a proxy. The second argument, 0 or 1,
// changes the serial numbers and addresses that the JVM gives their classes, and nothing else.
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.util.function.LongUnaryOperator;

public class Lambdas {
    static volatile long sink;

    static long step(long seed) {
        return seed * 6364136223846793005L + (seed >>> 29);
    }

    static long burn(long seed) {
        for (int i = 0; i < 1000000; i++) {
            seed = step(seed);
        }
        return seed;
    }

    static void workloadRoot(long cpuNanos) {
        LongUnaryOperator reference = Lambdas::burn;
        LongUnaryOperator lambda = seed -> reference.applyAsLong(seed + 1);
        LongUnaryOperator proxy = (LongUnaryOperator) Proxy.newProxyInstance(Lambdas.class.getClassLoader(),
                new Class<?>[] {LongUnaryOperator.class}, (self, method, args) -> lambda.applyAsLong((Long) args[0]));
        long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + cpuNanos;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            sink = proxy.applyAsLong(sink);
        }
    }

    public static void main(String[] args) throws Exception {
        if (args[1].equals("1")) {
            Proxy.newProxyInstance(Lambdas.class.getClassLoader(), new Class<?>[] {Runnable.class}, (a, b, c) -> null);
        }
        Thread worker = new Thread(() -> workloadRoot((long) (Double.parseDouble(args[0]) * 1e9)), "worker-0");
        worker.start();
        worker.join();
        System.out.println("ok");
    }
}
