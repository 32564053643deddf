// Benchmarks for JMH. Truth: inWarmUp runs only in the warm-up, and each other inX in the measurement of X.
package bench;

import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.IterationParams;
import org.openjdk.jmh.runner.IterationType;

@State(Scope.Thread)
public class Measured {
    @Param("1,2")
    public String list;

    private boolean isWarmUp;

    @Setup(Level.Iteration)
    public void begin(IterationParams iteration) {
        isWarmUp = iteration.getType() == IterationType.WARMUP;
    }

    static long burn() {
        long value = System.nanoTime();
        for (int i = 0; i < 100_000; i++) {
            value = value * 31 + (value >>> 7);
        }
        return value;
    }

    static long inWarmUp() {
        return burn();
    }

    static long inFirst() {
        return burn();
    }

    static long inSecond() {
        return burn();
    }

    @Benchmark
    public long first() {
        return isWarmUp ? inWarmUp() : inFirst();
    }

    @Benchmark
    public long second() {
        return isWarmUp ? inWarmUp() : inSecond();
    }
}
