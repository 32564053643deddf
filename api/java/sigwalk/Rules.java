package sigwalk;

import java.util.ArrayList;
import java.util.List;
import sigwalk.Rule.Kind;

/** The places in the JDK and in libraries where requests begin and work changes threads. */
final class Rules {
    private static final String JUC = "java/util/concurrent/";
    private static final String THREAD_BUILDERS = "java/lang/ThreadBuilders";
    private static final String HTTP_SERVER = "sun/net/httpserver/";
    private static final String RUNNABLE = "Ljava/lang/Runnable;";
    private static final String FORKED = "(L" + JUC + "ForkJoinTask;";

    private final List<Rule> rules = new ArrayList<>();

    private Rules() {}

    private void add(String classes, String methods, String descriptors, Kind kind, String hook, String arguments) {
        rules.add(new Rule(classes, methods, descriptors, kind, hook, arguments));
    }

    /** The hooks themselves run on these classes, so a user cannot mark them. */
    static boolean isCore(String name) {
        return name.startsWith("java/") || name.startsWith("jdk/internal/") || name.startsWith("sun/")
                || name.startsWith("sigwalk/");
    }

    /** Spares most of the JDK's classes a comparison with each rule. */
    static boolean mayFit(String name) {
        return name.charAt(0) != '[' && (!isCore(name) || name.startsWith(JUC) || name.equals(THREAD_BUILDERS)
                || name.startsWith(HTTP_SERVER));
    }

    /** `isLate` is for a program whose pools may be running already. */
    static List<Rule> handOffs(boolean isLate) {
        Rules to = new Rules();
        String pool = JUC + "ThreadPoolExecutor";
        to.add(pool, "execute", "*", Kind.BEFORE, "Tasks.queued", "0");
        to.add(pool, "runWorker", "*", Kind.RUN, isLate ? "Workers.run" : "Tasks.run", "");
        to.add(JUC + "ScheduledThreadPoolExecutor", "delayedExecute", "*", Kind.BEFORE, "Tasks.scheduled", "0");
        if (isLate) {
            to.add(pool, "getTask", "*", Kind.BEFORE, "Workers.finished", "");
            to.add(pool, "getTask", "*", Kind.AFTER, "Workers.took", "r");
            to.add(pool, "processWorkerExit", "*", Kind.BEFORE, "Workers.finished", "");
            // For the first task of a worker that is waiting in the old getTask.
            to.add(JUC + "FutureTask", "run", "()V", Kind.IN_SPAN, "Tasks.enter", "t");
        }

        String queue = JUC + "ForkJoinPool$WorkQueue";
        to.add(queue, "push", FORKED + ")*", Kind.BEFORE, "Tasks.forked", "0");
        to.add(queue, "push", FORKED + "L" + JUC + "ForkJoinPool;*", Kind.BEFORE, "Tasks.forked", "01");
        to.add(queue, "lockedPush", FORKED + ")*", Kind.BEFORE, "Tasks.forked", "0");
        if (System.getProperty("java.specification.version").equals("1.8")) {
            to.add(JUC + "ForkJoinPool", "externalPush", FORKED + ")*", Kind.BEFORE, "Tasks.forked", "0");
        }
        to.add(JUC + "ForkJoinTask", "doExec", "*", Kind.IN_SPAN, "Tasks.enter", "t");

        String future = JUC + "CompletableFuture$";
        to.add(future + "UniCompletion", "<init>", "*", Kind.AFTER, "Tasks.staged", "t");
        for (String stages : new String[] {"Uni*", "Bi*", "Or*"}) {
            to.add(future + stages, "tryFire", "(I)*", Kind.IN_SPAN, "Tasks.enterStage", "t");
        }
        to.add(future + "ThreadPerTaskExecutor", "execute", "*", Kind.WRAP, "Tasks.wrap", "0");
        to.add(THREAD_BUILDERS, "newVirtualThread", "(L" + JUC + "Executor;Ljava/lang/String;I" + RUNNABLE + ")*",
                Kind.WRAP, "Tasks.wrap", "3");
        to.add("*/AsyncContext*", "start", "(" + RUNNABLE + ")V", Kind.WRAP, "Tasks.wrap", "0");

        String netty = "io/netty/util/concurrent/";
        to.add(netty + "SingleThreadEventExecutor", "addTask", "(" + RUNNABLE + ")V", Kind.BEFORE, "Tasks.queued", "0");
        to.add(netty + "AbstractEventExecutor", "*", "(" + RUNNABLE + ")V", Kind.RUN, "Tasks.run", "");
        to.add(netty + "DefaultEventExecutor", "run", "()V", Kind.RUN, "Tasks.run", "");
        to.add("io/netty/channel/DefaultEventLoop", "run", "()V", Kind.RUN, "Tasks.run", "");
        return to.rules;
    }

    static List<Rule> requests() {
        Rules to = new Rules();
        for (String api : new String[] {"javax", "jakarta"}) {
            String served = "(L" + api + "/servlet/ServletRequest;L" + api + "/servlet/ServletResponse;)V";
            to.add("*Chain*", "doFilter", served, Kind.SERVING, "Servlets.enter", "0");
            to.add(api + "/servlet/http/HttpServlet", "service", served, Kind.SERVING, "Servlets.enter", "0");
        }

        to.add("com/sun/net/httpserver/Filter$Chain", "doFilter", "*", Kind.SERVING_OR_THROWING, "Exchanges.enter",
                "0");
        for (String end : new String[] {"sendResponseHeaders", "close"}) {
            to.add(HTTP_SERVER + "Http*ExchangeImpl", end, "*", Kind.AFTER, "Exchanges.answered", "t");
        }

        String context = "io/netty/channel/AbstractChannelHandlerContext";
        to.add(context, "fireChannelRead", "(Ljava/lang/Object;)*", Kind.SERVING, "Netty.enter", "t0");
        to.add(context, "fireChannelInactive", "()*", Kind.BEFORE, "Netty.closed", "t");
        to.add("io/netty/handler/codec/http/HttpObjectEncoder", "encode", "(L*;Ljava/lang/Object;Ljava/util/List;)V",
                Kind.BEFORE, "Netty.encoding", "t01");

        String storage = "*io/opentelemetry/context/ThreadLocalContextStorage";
        to.add(storage, "attach", "(L*;)L*", Kind.AFTER, "Telemetry.attached", "rt0");
        to.add(storage + "$ScopeImpl", "close", "()V", Kind.BEFORE, "Telemetry.detached", "t");
        to.add("io/opentelemetry/sdk/trace/*Span", "endInternal", "*", Kind.AFTER, "Telemetry.ended", "t");
        return to.rules;
    }
}
