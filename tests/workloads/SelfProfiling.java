// Starts, dumps and stops its own recordings, into the working directory, and prints what each call gave.
// Truth: before runs while nothing records; first and second each run in the recording of that name, under a label.
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;
import sigwalk.Sigwalk;

public class SelfProfiling {
    static volatile Object sink;

    static void work() throws InterruptedException {
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch held = new CountDownLatch(1);
        Thread main = Thread.currentThread();
        new Thread(() -> {
            lock.lock();
            held.countDown();
            while (!lock.hasQueuedThreads() || main.getState() != Thread.State.WAITING) {
                Thread.yield();
            }
            lock.unlock();
        }).start();
        held.await();
        lock.lock();
        for (int i = 0; i < 100_000; i++) {
            sink = new int[256];
        }
        Thread.sleep(100);
    }

    static void before() throws InterruptedException {
        work();
    }

    static void first() throws InterruptedException {
        work();
    }

    static void second() throws InterruptedException {
        work();
    }

    static void show(String name, Callable<Boolean> call) throws Exception {
        try {
            System.out.println(name + " " + call.call());
        } catch (IllegalStateException failure) {
            System.out.println(name + " failed: " + failure.getMessage());
        }
    }

    public static void main(String[] args) throws Exception {
        String options = "interval=1ms,event=" + args[0];
        show("loaded", Sigwalk::isLoaded);
        show("early-stop", Sigwalk::stop);
        show("misspelt", () -> Sigwalk.start("intervall=1ms"));
        show("reserved", () -> Sigwalk.setLabel("thread", "mine"));
        show("long", () -> Sigwalk.setLabel("key", new String(new char[500]).replace('\0', 'x')));
        show("label", () -> Sigwalk.setLabel("user", "Zo\u00eb \ud83d\ude00"));
        before();
        show("start", () -> Sigwalk.start(options + ",out=first-%e.pb.gz"));
        first();
        show("dump", () -> Sigwalk.dump("dump-%e.pb.gz"));
        show("stop", Sigwalk::stop);
        Sigwalk.clearLabels();
        show("restart", () -> Sigwalk.start(options + ",out=second-%e.pb.gz"));
        second();
    }
}
