// Uses sigwalk.jar, which is args[0], from two class loaders that cannot see each other: one records, one marks.
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;

public class Loaders {
    static Class<?> load(String jar) throws Exception {
        return new URLClassLoader(new URL[] {new File(jar).toURI().toURL()}, null).loadClass("sigwalk.Sigwalk");
    }

    public static void main(String[] args) throws Exception {
        Class<?> recording = load(args[0]);
        System.out.println(recording.getMethod("start", String.class).invoke(null, args[1]));
        try (AutoCloseable span = (AutoCloseable) load(args[0]).getMethod("span", String.class).invoke(null, "other")) {
            Served.burn(100);
        }
        System.out.println(recording.getMethod("stop").invoke(null));
    }
}
