// VirtualDeepYield beside a thread that makes garbage, so that the collector keeps moving the frozen frames.
// Truth: as VirtualDeepYield. Run with a small heap.
public class VirtualUnderGc {
    static volatile Object[] garbage;

    public static void main(String[] args) throws Exception {
        Thread.ofPlatform().name("garbage").daemon().start(() -> {
            while (true) {
                for (int i = 0; i < 100; i++) {
                    garbage = new Object[1000];
                }
                java.util.concurrent.locks.LockSupport.parkNanos(500_000);
            }
        });
        VirtualDeepYield.main(args);
    }
}
