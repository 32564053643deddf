// Provokes samples in method handle adapters, reflection, proxies, monitors and safepoint polls.
// Truth: viaHandle, viaReflection and viaProxy each reach only the target of their own name.
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.LongUnaryOperator;

public class Indirection {
    // Not final, so that the compilers cannot see through them.
    static MethodHandle handle;
    static Method method;
    static LongUnaryOperator proxy;

    // More arguments than registers, so that adapters must move some on the stack.
    static long handleTarget(long a, long b, long c, long d, long e, long f, long g, long h) {
        return Worker.spin(a + b + c + d + e + f + g + h, 10);
    }

    static synchronized long reflectionTarget(long x) { return Worker.spin(x, 10); }

    static Object proxyTarget(Object self, Method called, Object[] arguments) {
        return Worker.spin((Long) arguments[0], 10);
    }

    static long viaHandle(long x) throws Throwable { return (long) handle.invokeExact(x); }
    static long viaReflection(long x) throws Exception { return (Long) method.invoke(null, x); }
    static long viaProxy(long x) { return proxy.applyAsLong(x); }

    static void forceSafepoints() {
        Thread thread = new Thread(() -> {
            while (true) {
                Thread.getAllStackTraces();
                java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
            }
        }, "safepoints");
        thread.setDaemon(true);
        thread.start();
    }

    static long workloadRoot(long deadline) throws Throwable {
        Class<?> l = long.class;
        MethodType type = MethodType.methodType(l, l, l, l, l, l, l, l, l);
        handle = MethodHandles.insertArguments(
                MethodHandles.lookup().findStatic(Indirection.class, "handleTarget", type),
                1, 1L, 2L, 3L, 4L, 5L, 6L, 7L);
        method = Indirection.class.getDeclaredMethod("reflectionTarget", l);
        proxy = (LongUnaryOperator) Proxy.newProxyInstance(Indirection.class.getClassLoader(),
                new Class<?>[] {LongUnaryOperator.class}, Indirection::proxyTarget);
        forceSafepoints();
        long x = 1;
        while (System.nanoTime() < deadline) {
            for (int i = 0; i < 1000; i++) {
                x = viaProxy(viaReflection(viaHandle(x)));
            }
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Worker.run(args, Indirection::workloadRoot);
    }
}
