// Uses OpenTelemetry's SDK and knows nothing of sigwalk. It prints the ids of each request.
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.trace.SdkTracerProvider;

@SuppressWarnings("try")
public class Traced {
    public static void main(String[] args) throws Exception {
        Tracer tracer = SdkTracerProvider.builder().build().get("shop");
        for (int round = 0; round < 15; round++) {
            Span request = tracer.spanBuilder("GET").startSpan();
            try (Scope scope = request.makeCurrent()) {
                Served.inHandler();
                Span query = tracer.spanBuilder("query").startSpan();
                try (Scope inner = query.makeCurrent()) {
                    Served.POOL.submit(Served::inPool).get();
                }
                query.end();
            }
            Served.otherWork();
            request.updateName("GET /orders/{id}").end();
            System.out.println(request.getSpanContext().getTraceId() + " " + request.getSpanContext().getSpanId());
        }
    }
}
