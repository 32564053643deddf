// Prints the nanoseconds that an empty servlet request takes, and a task that a span hands to a pool.
// The pool's thread is held while a batch is queued, so that no time goes to waking it.
import jakarta.servlet.DispatcherType;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import sigwalk.Sigwalk;

@SuppressWarnings("try")
public class HookCost {
    static final int COUNT = 500_000, BATCH = 500, ROUNDS = 9;
    static long sink;

    static class Chain implements FilterChain {
        @Override
        public void doFilter(ServletRequest request, ServletResponse response) {
            sink++;
        }
    }

    static class Get extends HttpServletRequestWrapper {
        Get() {
            super((HttpServletRequest) Proxy.newProxyInstance(Get.class.getClassLoader(),
                    new Class<?>[] {HttpServletRequest.class}, (proxy, method, arguments) -> null));
        }

        @Override
        public String getMethod() {
            return "GET";
        }

        @Override
        public String getRequestURI() {
            return "/shop/orders/12345";
        }

        @Override
        public String getHeader(String name) {
            return null;
        }

        @Override
        public DispatcherType getDispatcherType() {
            return DispatcherType.REQUEST;
        }

        @Override
        public boolean isAsyncStarted() {
            return false;
        }
    }

    static Object serve() {
        Chain chain = new Chain();
        Get request = new Get();
        for (int i = 0; i < COUNT; i++) {
            chain.doFilter(request, null);
        }
        return null;
    }

    static Object handOff(ExecutorService pool) throws Exception {
        for (int batch = 0; batch < COUNT / BATCH; batch++) {
            CountDownLatch queued = new CountDownLatch(1);
            try (Sigwalk.Scope span = Sigwalk.span("request")) {
                pool.submit(() -> {
                    queued.await();
                    return null;
                });
                for (int i = 0; i < BATCH; i++) {
                    int each = i;
                    pool.execute(() -> sink += each);
                }
                queued.countDown();
                pool.submit(() -> 0).get();
            }
        }
        return null;
    }

    static void measure(String name, Callable<?> work) throws Exception {
        double[] nanos = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            work.call();
            nanos[round] = (System.nanoTime() - start) / (double) COUNT;
        }
        Arrays.sort(nanos);
        System.out.println("truth " + name + " " + nanos[ROUNDS / 2]);
    }

    public static void main(String[] args) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(1, Served.DAEMONS);
        measure("request", HookCost::serve);
        measure("hand-off", () -> handOff(pool));
    }
}
