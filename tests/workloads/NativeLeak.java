import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Leaks 64 MiB of native memory, which it touches, and frees much more. */
public class NativeLeak {
    static Object unsafe;
    static Method allocate, free, fill;

    static void leak() throws Exception {
        fill.invoke(unsafe, allocate.invoke(unsafe, 65536L), 65536L, (byte) 1);
    }

    static void churn() throws Exception {
        for (int i = 0; i < 16; i++) {
            free.invoke(unsafe, allocate.invoke(unsafe, 16384L));
        }
    }

    static void nap() throws Exception {
        Thread.sleep(1);
    }

    public static void main(String[] arguments) throws Exception {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field field = type.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = field.get(null);
        allocate = type.getMethod("allocateMemory", long.class);
        free = type.getMethod("freeMemory", long.class);
        fill = type.getMethod("setMemory", long.class, long.class, byte.class);
        for (int i = 0; i < 1024; i++) {
            leak();
            churn();
            nap();
        }
    }
}
