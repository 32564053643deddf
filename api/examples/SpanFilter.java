import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebFilter;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import sigwalk.Sigwalk;

/** Marks each request as a span. Compile it into WEB-INF/classes, with sigwalk.jar in WEB-INF/lib. */
@WebFilter(value = "/*", asyncSupported = true)
public class SpanFilter extends HttpFilter {
    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        // By the mapping, not the path, so that alike requests share a name.
        String name = request.getMethod() + " " + request.getHttpServletMapping().getPattern();
        try (Sigwalk.Scope span = Sigwalk.span(name, traceId(request.getHeader("traceparent")))) {
            chain.doFilter(request, response);
        }
    }

    /** From a W3C Trace Context header: VERSION-TRACEID-PARENTID-FLAGS. */
    private static String traceId(String traceparent) {
        return traceparent != null && traceparent.length() >= 35 ? traceparent.substring(3, 35) : null;
    }
}
