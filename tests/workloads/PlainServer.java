// The JDK's HttpServer, with a route for each way of handing work on. It knows nothing of sigwalk.
// With the argument "names" it gets endless paths instead, and with "queue" requests that wait 200 ms for the pool.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RecursiveAction;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

public class PlainServer {
    static final ForkJoinPool FORKS = new ForkJoinPool(2);
    static final ScheduledExecutorService TIMER = Executors.newScheduledThreadPool(1, Served.DAEMONS);
    static final ExecutorService SINGLE = Executors.newSingleThreadExecutor(Served.DAEMONS);
    static final LinkedBlockingQueue<CompletableFuture<Void>> TO_COMPLETE = new LinkedBlockingQueue<>();
    static HttpServer server;

    static void inFuture() {
        Served.burn(9);
    }

    static void inStage() {
        Served.burn(14);
    }

    static void inForks() {
        Served.burn(4);
    }

    static void inScheduled() {
        Served.burn(14);
    }

    static void inVirtual() {
        Served.burn(9);
        Thread.yield();
        Served.burn(9);
    }

    static void afterTheEnd() {
        Served.burn(14);
    }

    @SuppressWarnings("serial")
    static class Halves extends RecursiveAction {
        final int depth;

        Halves(int depth) {
            this.depth = depth;
        }

        @Override
        protected void compute() {
            if (depth == 0) {
                inForks();
            } else {
                invokeAll(new Halves(depth - 1), new Halves(depth - 1));
            }
        }
    }

    static void answer(HttpExchange exchange) {
        try {
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    static void route(String path, Callable<?> work) {
        server.createContext(path, exchange -> {
            try {
                work.call();
            } catch (Exception failure) {
                failure.printStackTrace();
            }
            answer(exchange);
        });
    }

    /** The future is completed by a thread that is in no span. */
    static Object stage() throws Exception {
        CompletableFuture<Void> source = new CompletableFuture<>();
        CountDownLatch done = new CountDownLatch(1);
        source.thenRun(PlainServer::inStage).thenRun(done::countDown);
        TO_COMPLETE.add(source);
        return done.await(1, TimeUnit.MINUTES);
    }

    static Object virtual() throws Exception {
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                .invoke(null, (Runnable) PlainServer::inVirtual)).join();
        return null;
    }

    static void addRoutes() {
        route("/", Executors.callable(() -> Served.burn(1)));
        route("/orders", Executors.callable(Served::inHandler));
        route("/traced", Executors.callable(Served::inTraced));
        route("/pool", () -> Served.POOL.submit(Served::inPool).get());
        route("/future", () -> CompletableFuture.runAsync(PlainServer::inFuture)
                .thenRunAsync(PlainServer::inFuture, Served.POOL).get());
        route("/stage", PlainServer::stage);
        route("/forks", () -> FORKS.submit(new Halves(3)).get());
        route("/scheduled", () -> TIMER.schedule(PlainServer::inScheduled, 1, TimeUnit.MILLISECONDS).get());
        route("/virtual", PlainServer::virtual);
        route("/forgets", () -> TIMER.schedule(PlainServer::afterTheEnd, 200, TimeUnit.MILLISECONDS));
        route("/queue", () -> SINGLE.submit(() -> 0).get());
        server.createContext("/async", exchange -> Served.POOL.execute(() -> {
            Served.inAsync();
            answer(exchange);
        }));
    }

    public static void main(String[] args) throws Exception {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        addRoutes();
        server.setExecutor(Executors.newFixedThreadPool(2, Served.DAEMONS));
        server.start();
        Served.DAEMONS.newThread(() -> {
            try {
                while (true) {
                    TO_COMPLETE.take().complete(null);
                }
            } catch (InterruptedException never) {
                throw new IllegalStateException(never);
            }
        }).start();
        int port = server.getAddress().getPort();
        for (int i = 0; args[0].equals("names") && i < 400; i++) {
            Served.get(port, "/users/" + (char) ('a' + i % 26) + (char) ('a' + i / 26) + "/cart");
        }
        for (int i = 0; args[0].equals("queue") && i < 5; i++) {
            Future<?> busy = SINGLE.submit(() -> new CountDownLatch(1).await(200, TimeUnit.MILLISECONDS));
            Served.get(port, "/queue");
            busy.get();
        }
        if (args[0].startsWith("/")) {
            Served.visit(port, args);
        }
        server.stop(0);
    }
}
