// Reaches a native probe by random chains of every kind of call. It needs tests/agents/compare.c.
// Truth: at each probe, sigwalk's walk equals JVMTI's.
import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

public class WalkProbe {
    /** True if the caller is compiled. */
    static native boolean probe();
    static native boolean callerHasId();
    static native void callBack(Runnable runnable);
    static native void redefine(Class<?> target, byte[] file);
    static native void report();

    static final MethodHandle HANDLE;
    static final Method REFLECTED;
    static final LongConsumer LAMBDA = path -> step(path);
    static final LongConsumer PROXY = (LongConsumer) Proxy.newProxyInstance(
        WalkProbe.class.getClassLoader(), new Class<?>[] {LongConsumer.class}, (proxy, method, arguments) -> {
            step((Long) arguments[0]);
            return null;
        });
    static final LongConsumer[] SHAPES = {new Locked(), new Catching(), LAMBDA, Redefined::pass};
    static final BooleanSupplier PROBE = WalkProbe::probe;
    static Runnable atTop = WalkProbe::probe;

    static {
        try {
            HANDLE = MethodHandles.lookup().findStatic(WalkProbe.class, "step",
                    MethodType.methodType(void.class, long.class));
            REFLECTED = WalkProbe.class.getDeclaredMethod("step", long.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static class Locked implements LongConsumer {
        public void accept(long path) {
            synchronized (new Object()) {
                step(path);
            }
        }
    }

    static class Catching implements LongConsumer {
        public void accept(long path) {
            try {
                Integer.valueOf(1 / (int) (path & 1));
            } catch (ArithmeticException e) {
                step(path);
                return;
            }
            step(path);
        }
    }

    /** A new version with another word makes `pass` obsolete; `outer` stays the same code. */
    static class Redefined {
        static String word;

        static void pass(long path) {
            word = "version-A";
            outer(path);
        }

        static void outer(long path) { step(path); }
    }

    static void tiny(long path) { tinier(path); }
    static void tinier(long path) { step(path); }

    static void wide(long a, int b, double c, Object d, long e, int f, long g, float h, long i, long path) {
        step(path);
    }

    static void indirect(int kind, long path) {
        try {
            switch (kind) {
            case 0: HANDLE.invokeExact(path); break;
            case 1: HANDLE.invoke((Object) path); break;
            case 2: REFLECTED.invoke(null, path); break;
            case 3: PROXY.accept(path); break;
            default: callBack(() -> step(path));
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Each four bits of the path choose one call. */
    static void step(long path) {
        int kind = (int) (path & 15);
        long rest = path >>> 4;
        if (path == 0) {
            atTop.run();
        } else if (kind < 5) {
            indirect(kind, rest);
        } else if (kind < 9) {
            SHAPES[kind - 5].accept(rest);
        } else if (kind < 11) {
            tiny(rest);
        } else if (kind < 13) {
            wide(1, 2, 3, null, 5, 6, 7, 8, 9, rest);
        } else if (kind < 15) {
            LAMBDA.accept(rest);
        } else {
            step(rest);
        }
    }

    static long randomPath(Random random) { return random.nextLong() >>> 32 + 4 * random.nextInt(3); }

    /** It is called once, so only on-stack replacement can compile it. */
    static int loopUntilReplaced() {
        int compiled = 0;
        for (int i = 0; i < 400_000; i++) {
            if (i % 10_000 == 0 && probe()) {
                compiled++;
            }
        }
        return compiled;
    }

    static boolean idsAreNeverCreated() {
        boolean missing = !callerHasId() && !callerHasId();
        probe();
        return missing && callerHasId();
    }

    static void redefineUnderCompiledFrames() throws Exception {
        InputStream in = WalkProbe.class.getResourceAsStream("WalkProbe$Redefined.class");
        byte[] file = new byte[in.available()];
        new DataInputStream(in).readFully(file);
        int letter = new String(file, StandardCharsets.ISO_8859_1).indexOf("version-A") + "version-".length();
        atTop = () -> {
            file[letter]++;
            redefine(Redefined.class, file);
            probe();
        };
        step(0x8f9d8b58L);
        step(0x82818084L);
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        System.out.println("truth idsAreNeverCreated " + (idsAreNeverCreated() ? 1 : 0));
        System.out.println("truth replaced " + loopUntilReplaced());
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            step(randomPath(random));
        }
        redefineUnderCompiledFrames();
        report();
    }
}
