package java.sigwalk;

import java.net.URI;
import java.util.List;
import java.util.Map;

/** Marks the requests of the JDK's HttpServer. */
public final class Exchanges {
    private static final Getter METHOD = new Getter("getRequestMethod");
    private static final Getter TARGET = new Getter("getRequestURI");
    private static final Getter HEADERS = new Getter("getRequestHeaders");
    private static final Getter STATUS = new Getter("getResponseCode");
    private static final Notes<Request.Pending> PENDING = new Notes<>();

    private Exchanges() {}

    /** At each step of the chain of filters. */
    public static Object enter(Object exchange) {
        try {
            Serving serving = Serving.here();
            if (serving.request != null) {
                return null;
            }
            // This is how the server spells it, which spares it a copy.
            List<?> traces = (List<?>) ((Map<?, ?>) HEADERS.of(exchange)).get("Traceparent");
            return serving.enter(new Request(serving, METHOD.text(exchange), ((URI) TARGET.of(exchange)).getRawPath(),
                    traces == null || traces.isEmpty() ? null : (String) traces.get(0)), exchange);
        } catch (Throwable failure) {
            Spans.failed(failure);
            return null;
        }
    }

    /** A handler that has not answered has left that to another thread. */
    public static void exit(Object state) {
        if (state == null) {
            return;
        }
        Serving serving = (Serving) state;
        try {
            if (!serving.isAnswered && (Integer) STATUS.of(serving.subject) < 0) {
                PENDING.add(serving.subject, new Request.Pending(serving.subject, serving.request));
            }
            // Asked again, since the other thread may have looked for the note too early.
            serving.isAnswered |= (Integer) STATUS.of(serving.subject) >= 0;
        } catch (Throwable failure) {
            serving.isAnswered = true;
            Spans.failed(failure);
        } finally {
            serving.leave();
        }
    }

    /** The server closes the connection of a handler that throws. */
    public static void threw(Object state) {
        if (state != null) {
            ((Serving) state).isAnswered = true;
            ((Serving) state).leave();
        }
    }

    /** Once the response's headers are sent, or the exchange is closed. */
    public static void answered(Object exchange) {
        try {
            Serving serving = Serving.here();
            Request.Pending pending = serving.subject == exchange ? null : PENDING.take(exchange);
            serving.isAnswered |= serving.subject == exchange;
            if (pending != null) {
                pending.request.end();
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }
}
