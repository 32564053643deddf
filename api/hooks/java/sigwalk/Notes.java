package java.sigwalk;

import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Notes by the identity of their objects, oldest first. One object may have several, as a task that is queued twice
 * does. A loaded class cannot be given a field, and a wrapper around a task would show to the program.
 */
final class Notes<N extends Note> {
    private static final int BUCKETS = 1024;
    private static final int FIRST_SWEEP = 2;

    private volatile AtomicReferenceArray<Bucket> buckets;

    /** Until the first note, a lookup does not even give the object a hash code. */
    private Bucket bucketIfAny(Object key) {
        AtomicReferenceArray<Bucket> all = buckets;
        return all == null ? null : all.get(indexOf(key));
    }

    private static int indexOf(Object key) {
        return System.identityHashCode(key) & (BUCKETS - 1);
    }

    private synchronized Bucket newBucket(Object key) {
        if (buckets == null) {
            buckets = new AtomicReferenceArray<>(BUCKETS);
        }
        buckets.compareAndSet(indexOf(key), null, new Bucket());
        return bucketIfAny(key);
    }

    void add(Object key, N note) {
        Bucket bucket = bucketIfAny(key);
        (bucket == null ? newBucket(key) : bucket).add(note);
    }

    /** Removes the oldest. Null if there is none. */
    @SuppressWarnings("unchecked")
    N take(Object key) {
        Bucket bucket = bucketIfAny(key);
        return bucket == null || bucket.first == null ? null : (N) bucket.take(key);
    }

    @SuppressWarnings("unchecked")
    N newest(Object key) {
        Bucket bucket = bucketIfAny(key);
        return bucket == null || bucket.first == null ? null : (N) bucket.newest(key);
    }

    private static final class Bucket {
        // Read with no lock: whatever handed the object to the reader came after the note was added.
        Note first;
        private Note last;
        private int size;
        private int sweepAt = FIRST_SWEEP;

        synchronized void add(Note note) {
            if (size >= sweepAt) {
                sweep();
            }
            if (last == null) {
                first = note;
            } else {
                last.next = note;
            }
            last = note;
            size++;
        }

        /** Tasks that were refused or cancelled never come for their notes. */
        private void sweep() {
            Note before = null;
            for (Note note = first; note != null; note = before == null ? first : before.next) {
                if (note.isStale()) {
                    remove(before, note);
                } else {
                    before = note;
                }
            }
            sweepAt = Math.max(FIRST_SWEEP, 2 * size);
        }

        private void remove(Note before, Note note) {
            if (before == null) {
                first = note.next;
            } else {
                before.next = note.next;
            }
            if (last == note) {
                last = before;
            }
            note.next = null;
            size--;
        }

        synchronized Note take(Object key) {
            for (Note before = null, note = first; note != null; before = note, note = note.next) {
                if (note.get() == key) {
                    remove(before, note);
                    return note;
                }
            }
            return null;
        }

        synchronized Note newest(Object key) {
            Note found = null;
            for (Note note = first; note != null; note = note.next) {
                if (note.get() == key) {
                    found = note;
                }
            }
            return found;
        }
    }
}
