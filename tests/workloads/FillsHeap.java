// Fills the heap in a moment, after a quiet start.
// Truth: all that the heap holds when it runs out was allocated by loadWholeTable.
import java.util.ArrayList;
import java.util.List;

public class FillsHeap {
    static final List<byte[]> ROWS = new ArrayList<>();

    static void loadWholeTable() {
        while (true) {
            ROWS.add(new byte[10_000]);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread.sleep(500);
        loadWholeTable();
    }
}
