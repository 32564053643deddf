// A jakarta servlet in Tomcat 10, behind one mapping. It knows nothing of sigwalk. args[0] is a folder for Tomcat.
import jakarta.servlet.AsyncContext;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.concurrent.CompletableFuture;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

@SuppressWarnings("serial")
public class JakartaShop extends HttpServlet {
    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) {
        String path = request.getRequestURI();
        if (path.startsWith("/async")) {
            AsyncContext async = request.startAsync();
            async.start(() -> {
                Served.inAsync();
                async.complete();
            });
        } else if (path.startsWith("/pool")) {
            CompletableFuture.runAsync(Served::inPool, Served.POOL).join();
        } else if (path.startsWith("/traced")) {
            Served.inTraced();
        } else {
            Served.inHandler();
        }
    }

    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(args[0]);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", args[0]);
        Tomcat.addServlet(context, "all", new JakartaShop()).setAsyncSupported(true);
        context.addServletMappingDecoded("/", "all");
        tomcat.start();
        Served.visit(tomcat.getConnector().getLocalPort(), "/orders/#;jsessionid=a#?secret=1", "/pool", "/traced",
                "/async");
        System.exit(0);
    }
}
