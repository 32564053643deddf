package java.sigwalk;

/** Marks the requests of Netty's HTTP/1 server, from what its decoder passes on to what its encoder is given. */
public final class Netty {
    private static final String HTTP = "io.netty.handler.codec.http.";
    private static final String[] TYPES = {
        "HttpRequest", "HttpContent", "LastHttpContent", "HttpResponse", "HttpRequestDecoder", "HttpServerCodec",
        "HttpResponseEncoder"};
    // Bits, in the order of TYPES.
    private static final int REQUEST = 1;
    private static final int CONTENT = 1 << 1;
    private static final int LAST_CONTENT = 1 << 2;
    private static final int RESPONSE = 1 << 3;
    private static final int SERVER_DECODER = 1 << 4 | 1 << 5;
    private static final int SERVER_ENCODER = 1 << 6;
    private static final int SWITCHING_PROTOCOLS = 101;
    private static final int FIRST_FINAL_STATUS = 200;

    private static final Kinds KINDS = new Kinds();
    private static final Getter HANDLER = new Getter("handler");
    private static final Getter CHANNEL = new Getter("channel");
    private static final Getter METHOD = new Getter("method");
    private static final Getter URI = new Getter("uri");
    private static final Getter HEADERS = new Getter("headers");
    private static final Getter HEADER = new Getter("get", String.class);
    private static final Getter STATUS = new Getter("status");
    private static final Getter CODE = new Getter("code");
    /** By channel. Responses come in the order of their requests. */
    private static final Notes<Request.Pending> PENDING = new Notes<>();

    private Netty() {}

    private static final class Kinds extends ClassValue<Integer> {
        @Override
        protected Integer computeValue(Class<?> type) {
            int kind = type.getSuperclass() == null ? 0 : get(type.getSuperclass());
            for (Class<?> each : type.getInterfaces()) {
                kind |= get(each);
            }
            for (int bit = 0; bit < TYPES.length; bit++) {
                kind |= type.getName().equals(HTTP + TYPES[bit]) ? 1 << bit : 0;
            }
            return kind;
        }
    }

    private static boolean is(Object object, int kinds) {
        return object != null && (KINDS.get(object.getClass()) & kinds) != 0;
    }

    /** As any handler passes a message on. */
    public static Object enter(Object context, Object message) {
        try {
            if (!is(message, REQUEST | CONTENT) || !is(HANDLER.of(context), SERVER_DECODER)) {
                return null;
            }
            Serving serving = Serving.here();
            Object channel = CHANNEL.of(context);
            if (serving.request != null) {
                return null;
            }
            if (!is(message, REQUEST)) {
                Request.Pending pending = PENDING.newest(channel);
                return pending == null ? null : serving.enter(pending.request, channel);
            }
            Request request = new Request(serving, METHOD.text(message), URI.text(message),
                    HEADER.text(HEADERS.of(message), Request.TRACEPARENT));
            PENDING.add(channel, new Request.Pending(channel, request));
            return serving.enter(request, channel);
        } catch (Throwable failure) {
            Spans.failed(failure);
            return null;
        }
    }

    public static void exit(Object state) {
        if (state != null) {
            ((Serving) state).leave();
        }
    }

    public static void encoding(Object encoder, Object context, Object message) {
        try {
            if (!is(message, LAST_CONTENT) || !is(encoder, SERVER_ENCODER)) {
                return;
            }
            int status = is(message, RESPONSE) ? (Integer) CODE.of(STATUS.of(message)) : FIRST_FINAL_STATUS;
            Request.Pending pending = status >= FIRST_FINAL_STATUS || status == SWITCHING_PROTOCOLS
                    ? PENDING.take(CHANNEL.of(context)) : null;
            if (pending != null) {
                pending.request.answered();
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }

    public static void closed(Object context) {
        try {
            Object channel = CHANNEL.of(context);
            for (Request.Pending pending; (pending = PENDING.take(channel)) != null; ) {
                pending.request.answered();
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }
}
