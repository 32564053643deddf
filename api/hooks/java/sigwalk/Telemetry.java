package java.sigwalk;

import java.lang.reflect.Method;

/** Marks each span that OpenTelemetry records, from when it is first current until it ends. */
public final class Telemetry {
    /** Between a trace's id and a span's: SPANS_TRACED_SPAN in sampler/spans.h. */
    private static final char SEPARATOR = 0x1f;
    private static final Getter NAME = new Getter("getName");
    private static final Getter IS_RECORDING = new Getter("isRecording");
    private static final Getter IDS = new Getter("getSpanContext");
    private static final Getter TRACE_ID = new Getter("getTraceId");
    private static final Getter SPAN_ID = new Getter("getSpanId");
    private static final Finders FINDERS = new Finders();
    private static final Notes<Note> SPANS = new Notes<>();
    private static final Notes<Note> SCOPES = new Notes<>();

    private Telemetry() {}

    /** Span.fromContext, for a class of context storage. OpenTelemetry's agent has its own under another package. */
    private static final class Finders extends ClassValue<Method> {
        @Override
        protected Method computeValue(Class<?> storage) {
            String root = storage.getName().substring(0, storage.getName().lastIndexOf("context."));
            try {
                return Class.forName(root + "api.trace.Span", false, storage.getClassLoader()).getMethod(
                        "fromContext", Class.forName(root + "context.Context", false, storage.getClassLoader()));
            } catch (ReflectiveOperationException withoutTracing) {
                return null;
            }
        }
    }

    /** A context has become current. The scope is an enum's constant if nothing changed. */
    public static void attached(Object scope, Object storage, Object context) {
        try {
            Method finder = scope instanceof Enum ? null : FINDERS.get(storage.getClass());
            Object span = finder == null ? null : finder.invoke(null, context);
            if (span == null || !NAME.fits(span) || !(Boolean) IS_RECORDING.of(span)) {
                return;
            }
            Serving serving = Serving.here();
            Note note = noteOf(span, serving);
            long link = Spans.enter(note.innermost, note.outermost, 0);
            if (link != 0) {
                SCOPES.add(scope, new Note(scope, link, link));
                serving.traces++;
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }

    private static Note noteOf(Object span, Serving serving) throws ReflectiveOperationException {
        Note note = SPANS.newest(span);
        if (note != null) {
            return note;
        }
        Object ids = IDS.of(span);
        String traceId = TRACE_ID.text(ids);
        long outermost = Spans.outermost(Spans.thread());
        long id = Spans.open(Spans.thread(), true, 0, NAME.text(span), traceId + SEPARATOR + SPAN_ID.text(ids));
        if (serving.request != null && serving.request.traceId == null) {
            serving.request.traceId = traceId;
        }
        note = new Note.Owning(span, id, outermost == 0 ? id : outermost);
        SPANS.add(span, note);
        return note;
    }

    public static void detached(Object scope) {
        try {
            Note note = SCOPES.take(scope);
            if (note != null) {
                Spans.end(note.innermost);
                Serving serving = Serving.here();
                serving.traces = Math.max(0, serving.traces - 1);
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }

    /** A server's span gets its route late, so the name is read again. */
    public static void ended(Object span) {
        try {
            for (Note note; (note = SPANS.take(span)) != null; ) {
                Spans.close(note.innermost, Spans.isSampled(note.innermost) ? NAME.text(span) : null, null);
            }
        } catch (Throwable failure) {
            Spans.failed(failure);
        }
    }
}
