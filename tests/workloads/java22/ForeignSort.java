// Sorts through libc's qsort with a Java comparator: foreign function calls in both directions.
// Truth: compare is reached only from sort, through qsort.
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Random;
import java.util.concurrent.FutureTask;

public class ForeignSort {
    static final int COUNT = 1000;

    static int compare(MemorySegment left, MemorySegment right) {
        return Integer.compare(left.get(ValueLayout.JAVA_INT, 0), right.get(ValueLayout.JAVA_INT, 0));
    }

    static void sort(MethodHandle qsort, MemorySegment numbers, MemorySegment comparator) throws Throwable {
        qsort.invokeExact(numbers, (long) COUNT, 4L, comparator);
    }

    static long workloadRoot(long deadline) {
        Linker linker = Linker.nativeLinker();
        var pointer = ValueLayout.ADDRESS.withTargetLayout(ValueLayout.JAVA_INT);
        var comparing = FunctionDescriptor.of(ValueLayout.JAVA_INT, pointer, pointer);
        MethodHandle qsort = linker.downcallHandle(linker.defaultLookup().find("qsort").orElseThrow(),
                FunctionDescriptor.ofVoid(pointer, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, ValueLayout.ADDRESS));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment comparator = linker.upcallStub(
                    MethodHandles.lookup().findStatic(ForeignSort.class, "compare", comparing.toMethodType()),
                    comparing, arena);
            MemorySegment numbers = arena.allocate(ValueLayout.JAVA_INT, COUNT);
            Random random = new Random(1);
            do {
                for (int i = 0; i < COUNT; i++) {
                    numbers.setAtIndex(ValueLayout.JAVA_INT, i, random.nextInt());
                }
                sort(qsort, numbers, comparator);
            } while (System.nanoTime() < deadline);
            return numbers.get(ValueLayout.JAVA_INT, 0);
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
    }

    public static void main(String[] args) throws Exception {
        long deadline = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        FutureTask<Long> task = new FutureTask<>(() -> workloadRoot(deadline));
        new Thread(task, "worker-0").start();
        System.out.println("checksum " + task.get());
        System.out.println("ok");
    }
}
