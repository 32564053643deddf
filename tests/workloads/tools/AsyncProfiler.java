// Loads the library that args[0] names, and sends it the other arguments through the native method that JMH declares.
// "warm" and "measure" burn time instead.
package org.openjdk.jmh.profile;

public class AsyncProfiler {
    static volatile long sink;

    static class JavaApi {
        native String execute0(String command);
    }

    static void burn() {
        for (int i = 0; i < 50_000_000; i++) {
            sink += i;
        }
    }

    static void warm() {
        burn();
    }

    public static void main(String[] args) {
        System.load(args[0]);
        for (int i = 1; i < args.length; i++) {
            if (args[i].equals("warm")) {
                warm();
            } else if (args[i].equals("measure")) {
                burn();
            } else {
                new JavaApi().execute0(args[i]);
            }
        }
    }
}
