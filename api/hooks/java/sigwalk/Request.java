package java.sigwalk;

/** The span of an HTTP request. It belongs to no thread: each one enters it for as long as it serves it. */
final class Request {
    static final String TRACEPARENT = "traceparent";

    private static final int TRACE_START = "00-".length();
    private static final int TRACE_END = TRACE_START + 32;
    private static final String NO_TRACE = "00000000000000000000000000000000";

    final int method;
    final long span;
    String name; // a better one than it began with, or null
    String traceId; // likewise

    Request(Serving serving, String method, String target, String traceparent) {
        this.method = Routes.methodOf(method);
        // A span of OpenTelemetry's that is current here already stands for the request.
        span = serving.traces > 0 ? 0
                : Spans.open(Spans.thread(), false, Routes.keptName(this.method, target), null, traceOf(traceparent));
    }

    /** From a W3C Trace Context header: VERSION-TRACEID-PARENTID-FLAGS. Null unless it is one. */
    private static String traceOf(String header) {
        if (header == null || header.length() <= TRACE_END || header.charAt(TRACE_START - 1) != '-'
                || header.charAt(TRACE_END) != '-' || header.startsWith(NO_TRACE, TRACE_START)) {
            return null;
        }
        for (int at = TRACE_START; at < TRACE_END; at++) {
            if (Character.digit(header.charAt(at), 16) < 0) {
                return null;
            }
        }
        return header.substring(TRACE_START, TRACE_END);
    }

    void end() {
        Spans.close(span, name, traceId);
    }

    /** The response is complete. A handler that is still on this thread's stack gets to return first. */
    void answered() {
        Serving serving = Serving.here();
        if (serving.request == this) {
            serving.isAnswered = true;
        } else {
            end();
        }
    }

    /** A request that waits for its response, under an object of the server's. */
    static final class Pending extends Note.Owning {
        final Request request;

        Pending(Object key, Request request) {
            super(key, request.span, request.span);
            this.request = request;
        }
    }
}
