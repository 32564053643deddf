package java.sigwalk;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;

/** Marks the requests of javax and jakarta servlets. */
public final class Servlets {
    private static final String OWN_ATTRIBUTE = "sigwalk.request";
    private static final String SPRING_PATTERN = "org.springframework.web.servlet.HandlerMapping.bestMatchingPattern";
    private static final Getter METHOD = new DirectGetter("getMethod");
    private static final Getter URI = new DirectGetter("getRequestURI");
    private static final Getter HEADER = new DirectGetter("getHeader", String.class);
    private static final Getter DISPATCHER_TYPE = new DirectGetter("getDispatcherType");
    private static final Getter ATTRIBUTE = new Getter("getAttribute", String.class);
    private static final Getter SET_ATTRIBUTE = new Getter("setAttribute", String.class, Object.class);
    private static final Getter IS_ASYNC = new DirectGetter("isAsyncStarted");
    private static final Getter ASYNC_CONTEXT = new Getter("getAsyncContext");
    private static final Getter CONTEXT_PATH = new Getter("getContextPath");
    private static final Getter SERVLET_PATH = new Getter("getServletPath");
    private static final Getter PATH_INFO = new Getter("getPathInfo");

    private Servlets() {}

    /** At each filter chain and servlet. */
    public static Object enter(Object http) {
        try {
            Serving serving = Serving.here();
            if (serving.request != null || http == null || !URI.fits(http)) {
                return null;
            }
            Enum<?> type = (Enum<?>) DISPATCHER_TYPE.of(http);
            if (type == null || type.name().equals("REQUEST")) {
                return serving.enter(
                        new Request(serving, METHOD.text(http), URI.text(http), HEADER.text(http, Request.TRACEPARENT)),
                        http);
            }
            Object resumed = ATTRIBUTE.of(http, OWN_ATTRIBUTE);
            return resumed instanceof Request ? serving.enter((Request) resumed, http) : null;
        } catch (Throwable failure) {
            Spans.failed(failure);
            return null;
        }
    }

    public static void exit(Object state) {
        if (state == null) {
            return;
        }
        Serving serving = (Serving) state;
        try {
            serving.isAnswered = true;
            boolean goesOn = (Boolean) IS_ASYNC.of(serving.subject);
            if (serving.request.name == null && (goesOn || Spans.isSampled(serving.request.span))) {
                serving.request.name = nameByFramework(serving.request, serving.subject);
            }
            if (goesOn) {
                endOnCompletion(serving.request, serving.subject);
                serving.isAnswered = false;
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        } finally {
            serving.leave();
        }
    }

    /** Spring's pattern is within the application, and within a mapping such as /api/* too. */
    private static String nameByFramework(Request request, Object http) throws ReflectiveOperationException {
        String pattern = ATTRIBUTE.text(http, SPRING_PATTERN);
        if (pattern == null) {
            return null;
        }
        String mapping = PATH_INFO.of(http) == null ? "" : SERVLET_PATH.text(http);
        return Routes.name(request.method, CONTEXT_PATH.text(http) + (pattern.startsWith(mapping + "/") ? "" : mapping)
                + pattern);
    }

    private static void endOnCompletion(Request request, Object http) throws ReflectiveOperationException {
        Class<?> context = ASYNC_CONTEXT.get(http.getClass()).getReturnType();
        ClassLoader loader = context.getClassLoader();
        Class<?> listener = Class.forName(context.getName().replace("AsyncContext", "AsyncListener"), false, loader);
        SET_ATTRIBUTE.of(http, OWN_ATTRIBUTE, request);
        context.getMethod("addListener", listener).invoke(ASYNC_CONTEXT.of(http),
                Proxy.newProxyInstance(loader, new Class<?>[] {listener}, new Listener(request)));
    }

    /** A timeout and an error are followed by a completion too. */
    private static final class Listener implements InvocationHandler {
        private final Request request;

        Listener(Request request) {
            this.request = request;
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws ReflectiveOperationException {
            if (method.getName().equals("equals")) {
                return proxy == arguments[0];
            }
            if (method.getName().equals("onComplete")) {
                request.end();
            }
            return method.getDeclaringClass() == Object.class ? method.invoke(this, arguments) : null;
        }
    }
}
