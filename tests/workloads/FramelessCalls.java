// Provokes samples in the interpreter's entries that build no frame, such as those of Math.pow and CRC32.update.
// Run with -XX:CompileCommand=exclude,FramelessCalls::interpreted* and no inlining of FramelessCalls' methods,
// and with -Djava.lang.invoke.MethodHandle.CUSTOMIZE_THRESHOLD=-1.
// Truth: each routine is beneath the method that names it, and that beneath `compiled` or `interpreted`, in turns.
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.zip.CRC32;

public class FramelessCalls {
    static final CRC32 CRC = new CRC32();
    static final byte[] BYTES = new byte[64];
    static MethodHandle log;

    static double interpretedPow(double x) { return Math.pow(x, 1.37); }
    static double interpretedSin(double x) { return Math.sin(x) + Math.sqrt(x); }
    static double interpretedCrc(double x) { CRC.update(BYTES, 0, BYTES.length); return x; }
    // No compiler inlines a handle that may change, so this goes through the interpreter's entry too.
    static double compiledLog(double x) throws Throwable { return (double) log.invokeExact(x); }

    static double compiled(double x) throws Throwable {
        return interpretedPow(x) + compiledLog(x) + interpretedCrc(x);
    }

    static double interpreted(double x) throws Throwable {
        return compiled(x) + interpretedSin(x);
    }

    static long workloadRoot(long deadline) throws Throwable {
        double sum = 0;
        while (System.nanoTime() < deadline) {
            for (int i = 2; i < 1000; i++) {
                sum += interpreted(i);
            }
        }
        return (long) sum;
    }

    public static void main(String[] args) throws Exception {
        log = MethodHandles.lookup().findStatic(Math.class, "log", MethodType.methodType(double.class, double.class));
        Worker.run(args, FramelessCalls::workloadRoot);
    }
}
