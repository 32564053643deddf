// Tests for a build tool to run. Truth: each test's time is in the method that is named after it.
package shop;

import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import sigwalk.junit.SigwalkExtension;

@ExtendWith(SigwalkExtension.class)
class ShopTest {
    static volatile long sink;

    static void burn() {
        for (int i = 0; i < 20_000_000; i++) {
            sink += i;
        }
    }

    static void inCheckout() {
        burn();
    }

    static void inSearch() {
        burn();
    }

    @Test
    void checkout() {
        inCheckout();
    }

    @RepeatedTest(2)
    void search() {
        inSearch();
    }
}
