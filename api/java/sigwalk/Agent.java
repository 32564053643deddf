package sigwalk;

import java.io.DataInputStream;
import java.io.IOException;
import java.lang.instrument.Instrumentation;

/** The way in for {@code -javaagent:sigwalk.jar=OPTIONS}, and for an attach. */
public final class Agent {
    private static Transformer transformer;

    private Agent() {}

    /** A mistake in the options stops the program before it runs, as it does under {@code -agentpath}. */
    public static void premain(String options, Instrumentation instrumentation) {
        if (!start(options, instrumentation, false)) {
            System.exit(1);
        }
    }

    /** Loading the jar again adds the methods that its options mark. */
    public static void agentmain(String options, Instrumentation instrumentation) {
        start(options, instrumentation, true);
    }

    /** False for a mistake of the user's, which the library has logged. */
    private static synchronized boolean start(String options, Instrumentation instrumentation, boolean isLate) {
        try {
            if (!Sigwalk.hasNatives() && !Library.link()) {
                return true;
            }
            Library.prepareFor(options);
            Library.prepareFor(environment0());
            String marks = start0(options, isLate);
            if (marks == null) {
                return false;
            }
            if (transformer == null && !marks.equals("off")) {
                defineHooks();
                transformer = new Transformer(instrumentation, isLate);
            }
            if (transformer != null) {
                transformer.mark(marks.split("\\+"));
            }
        } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError failure) {
            Library.say("requests are not marked: " + failure);
        }
        return true;
    }

    /** All are initialised here, so that no hook loads a class from within the JDK's own locks. */
    private static void defineHooks() throws IOException, ClassNotFoundException {
        try (DataInputStream in = new DataInputStream(Agent.class.getResourceAsStream("hooks"))) {
            String[] names = new String[in.readInt()];
            for (int i = 0; i < names.length; i++) {
                names[i] = in.readUTF();
                byte[] bytes = new byte[in.readInt()];
                in.readFully(bytes);
                define0(names[i], bytes);
            }
            for (String name : names) {
                Class.forName(name.replace('/', '.'), true, null);
            }
        }
    }

    /** SIGWALK_OPTIONS. System.getenv would keep a copy of the environment from before the library adds to it. */
    private static native String environment0();

    /** Returns "on" or "off" for the option spans, and then each span, joined by "+". Null if it failed. */
    private static native String start0(String options, boolean isLate);

    /** In the boot loader. Adding a jar to its path would turn off class sharing, with a warning. */
    private static native void define0(String name, byte[] bytes);
}
