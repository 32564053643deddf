// Spring MVC in Tomcat 9, with javax servlets. It knows nothing of sigwalk. args[0] is a folder for Tomcat.
import java.util.concurrent.Callable;
import org.apache.catalina.Context;
import org.apache.catalina.Wrapper;
import org.apache.catalina.startup.Tomcat;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.stereotype.Controller;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.support.GenericWebApplicationContext;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerMapping;

@Controller
@ResponseBody
public class SpringShop {
    @RequestMapping("/orders/{order}")
    public String order(@PathVariable("order") String order) {
        Served.inHandler();
        return order;
    }

    @RequestMapping("/pool/{user}")
    public String pool() throws Exception {
        return Served.POOL.submit(Served::inPool, "done").get();
    }

    @RequestMapping("/traced")
    public String traced() {
        Served.inTraced();
        return "done";
    }

    @RequestMapping("/async/{job}")
    public DeferredResult<String> async() {
        DeferredResult<String> result = new DeferredResult<>();
        Served.POOL.submit((Callable<Boolean>) () -> {
            Served.inAsync();
            return result.setResult("done");
        });
        return result;
    }

    public static void main(String[] args) throws Exception {
        GenericWebApplicationContext beans = new GenericWebApplicationContext();
        for (Class<?> bean : new Class<?>[] {
            SpringShop.class, RequestMappingHandlerMapping.class, RequestMappingHandlerAdapter.class}) {
            beans.registerBeanDefinition(bean.getName(), new RootBeanDefinition(bean));
        }
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(args[0]);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("/shop", args[0]);
        Wrapper front = Tomcat.addServlet(context, "front", new DispatcherServlet(beans));
        front.setAsyncSupported(true);
        front.setLoadOnStartup(1);
        context.addServletMappingDecoded("/", "front");
        tomcat.start();
        Served.visit(tomcat.getConnector().getLocalPort(), "/shop/orders/a#?secret=1", "/shop/pool/b#", "/shop/traced",
                "/shop/async/c#");
        System.exit(0);
    }
}
