// Loads, runs, redefines and unloads classes that differ only in name, so that they reuse each other's addresses.
// Run with this class as a -javaagent. Truth: while the thread is called worker-N, the only frames of those classes
// are ClassZoo$AnimalN.applyAsLong > ClassZoo$AnimalN.roamN. Without the agent none is redefined, and each runs for
// long enough that a profiler remembers it.
import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

public class ClassZoo {
    static Instrumentation instrumentation;

    public static class Animal00000 implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 400; i++) {
                x = roam00000(x);
            }
            return x;
        }

        static long roam00000(long x) {
            for (int i = 0; i < 300; i++) {
                x = (x ^ (x >>> 7)) * 31 + i;
            }
            return x;
        }
    }

    static class Cage extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static String template() throws Exception {
        try (InputStream in = ClassZoo.class.getResourceAsStream("ClassZoo$Animal00000.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return new String(bytes, StandardCharsets.ISO_8859_1);
        }
    }

    static long visit(String template, int serial, long x) throws Exception {
        String number = Integer.toString(100_000 + serial % 100_000).substring(1);
        byte[] bytes = template.replace("00000", number).getBytes(StandardCharsets.ISO_8859_1);
        Thread.currentThread().setName("worker-" + number);
        Class<?> animal = new Cage().define(bytes);
        LongUnaryOperator instance = (LongUnaryOperator) animal.getConstructor().newInstance();
        x = instance.applyAsLong(x);
        if (instrumentation == null) {
            for (long end = System.nanoTime() + 150_000_000; System.nanoTime() < end;) {
                x = instance.applyAsLong(x);
            }
        } else if (serial % 4 == 0) {
            instrumentation.redefineClasses(new ClassDefinition(animal, bytes));
            x = instance.applyAsLong(x);
        }
        return x;
    }

    static long workloadRoot(long deadline) throws Exception {
        String template = template();
        long x = 1;
        for (int serial = 1; System.nanoTime() < deadline || serial <= (instrumentation == null ? 10 : 24); serial++) {
            x = visit(template, serial, x);
            if (serial % 8 == 0 || instrumentation == null) {
                System.gc();
            }
        }
        long unloaded = ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
        System.out.println("truth unloadedClasses " + unloaded);
        return x;
    }

    public static void main(String[] args) throws Exception {
        Worker.run(args, ClassZoo::workloadRoot);
    }
}
