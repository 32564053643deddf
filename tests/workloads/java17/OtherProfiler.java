import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** Writes a recording with the CPU samples of Datadog's profiler, and samples of no known kind. */
public class OtherProfiler {
    @Name("datadog.ExecutionSample")
    static class Sample extends Event {
        long weight = 2;
    }

    @Name("acme.ObjectSample")
    static class Unknown extends Event { }

    static void hot() {
        new Sample().commit();
    }

    public static void main(String[] args) throws Exception {
        try (Recording recording = new Recording()) {
            recording.start();
            for (int i = 0; i < 500; i++) {
                hot();
            }
            for (int i = 0; i < 7; i++) {
                new Unknown().commit();
            }
            recording.dump(Path.of(args[0]));
        }
    }
}
