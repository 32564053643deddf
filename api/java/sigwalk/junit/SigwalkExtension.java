package sigwalk.junit;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionConfigurationException;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Store.CloseableResource;
import sigwalk.Sigwalk;

/**
 * Profiles each test of a class that has {@code @ExtendWith(SigwalkExtension.class)}.
 *
 * <p>It reads these configuration parameters of JUnit's, which system properties set too:
 *
 * <ul>
 *   <li>{@code sigwalk.each}: {@code span}, for one profile with a span for each test, or {@code file}
 *   <li>{@code sigwalk.dir}: where profiles go
 *   <li>{@code sigwalk.format}: their ending, such as {@code pb.gz} or {@code html}
 *   <li>{@code sigwalk.options}: any of sigwalk's options but {@code out}
 * </ul>
 */
public final class SigwalkExtension implements BeforeEachCallback, AfterEachCallback {
    private static final ExtensionContext.Namespace OURS = ExtensionContext.Namespace.create(SigwalkExtension.class);
    private static final int LONGEST_FILE_NAME = 200;
    /** A recording is of the whole process, so tests that each get one take turns. */
    private static final Semaphore TURN = new Semaphore(1);
    private static final ConcurrentHashMap<String, Integer> RUNS = new ConcurrentHashMap<>();

    /** JUnit makes it. */
    public SigwalkExtension() {}

    @Override
    public void beforeEach(ExtensionContext test) throws InterruptedException {
        String each = setting(test, "each", "span").toLowerCase(Locale.ROOT);
        String method = "." + test.getRequiredTestMethod().getName();
        if (each.equals("span")) {
            test.getRoot().getStore(OURS).getOrComputeIfAbsent(Recording.class, key -> new Recording(test, "tests-%p"));
            test.getStore(OURS).put(this, Sigwalk.span(test.getRequiredTestClass().getSimpleName() + method));
        } else if (each.equals("file")) {
            String name = fileName(test.getRequiredTestClass().getName() + method);
            TURN.acquire();
            test.getStore(OURS).put(TURN, (Sigwalk.Scope) TURN::release);
            test.getStore(OURS).put(this, new Recording(test, name));
        } else {
            throw new ExtensionConfigurationException("sigwalk.each is '" + each + "': expected span or file");
        }
    }

    @Override
    public void afterEach(ExtensionContext test) {
        try {
            close(test, this);
        } finally {
            close(test, TURN);
        }
    }

    private static void close(ExtensionContext test, Object key) {
        Sigwalk.Scope scope = test.getStore(OURS).remove(key, Sigwalk.Scope.class);
        if (scope != null) {
            scope.close();
        }
    }

    private static String setting(ExtensionContext test, String name, String otherwise) {
        return test.getConfigurationParameter("sigwalk." + name).map(String::trim).orElse(otherwise);
    }

    /** A test that is repeated, or has parameters, gets a number from its second run on. */
    private static String fileName(String test) {
        String name = test.substring(Math.max(0, test.length() - LONGEST_FILE_NAME)).replaceAll("[^\\p{L}\\w.]", "_");
        int run = RUNS.merge(name, 1, Integer::sum);
        return run == 1 ? name : name + "-" + run;
    }

    private static final class Recording implements Sigwalk.Scope, CloseableResource {
        private boolean isRunning;

        Recording(ExtensionContext test, String name) {
            Path folder = Paths.get(
                    setting(test, "dir", Files.exists(Paths.get("pom.xml")) ? "target/sigwalk" : "build/sigwalk"));
            try {
                Files.createDirectories(folder);
            } catch (IOException failure) {
                throw new ExtensionConfigurationException("cannot make " + folder + " for profiles", failure);
            }
            String out = folder.toString().replace("%", "%%") + "/" + name + "."
                    + setting(test, "format", "pb.gz").replaceFirst("^\\.", "");
            isRunning = Sigwalk.start("interval=1ms," + setting(test, "options", "") + ",out="
                    + out.replace("\\", "\\\\").replace(",", "\\,"));
        }

        @Override
        public void close() {
            if (isRunning) {
                isRunning = false;
                Sigwalk.stop();
            }
        }
    }
}
