package java.sigwalk;

/** What a thread is serving. Only the outermost hook on its stack does anything. */
final class Serving {
    private static final ThreadLocal<Serving> HERE = new ThreadLocal<>();

    Request request;
    Object subject; // the server's own object for it
    boolean isAnswered;
    int traces; // scopes of OpenTelemetry's spans that are open
    private long link;

    static Serving here() {
        Serving serving = HERE.get();
        if (serving == null) {
            serving = new Serving();
            HERE.set(serving);
        }
        return serving;
    }

    Serving enter(Request entered, Object itsSubject) {
        link = Spans.enter(entered.span, entered.span, 0);
        request = entered;
        subject = itsSubject;
        isAnswered = false;
        return this;
    }

    /** Ends the request too, if it has been answered. */
    void leave() {
        Request left = request;
        request = null;
        subject = null;
        Spans.end(link);
        if (isAnswered && left != null) {
            left.end();
        }
    }
}
