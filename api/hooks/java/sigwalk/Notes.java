package java.sigwalk;

import java.util.concurrent.atomic.AtomicReferenceArray;

/**
 * Notes by the identity of their objects, oldest first. One object may have several, as a task that is queued twice
 * does. A loaded class cannot be given a field, and a wrapper around a task would show to the program.
 */
final class Notes<N extends Note> {
    private static final int PLACES = 1024;
    private static final int FIRST_SWEEP = 2;

    // Each is empty, a note or a bucket of them. A lone note passes between threads with no lock.
    private final AtomicReferenceArray<Object> places = new AtomicReferenceArray<>(PLACES);
    // Until then a lookup does not even give the object a hash code.
    private volatile boolean isUsed;

    private static int placeOf(Object key) {
        return System.identityHashCode(key) & (PLACES - 1);
    }

    void add(Object key, N note) {
        if (!isUsed) {
            isUsed = true;
        }
        int place = placeOf(key);
        while (!places.compareAndSet(place, null, note)) {
            Object held = places.get(place);
            if (held instanceof Note) {
                places.compareAndSet(place, held, new Bucket((Note) held));
            } else if (held != null && ((Bucket) held).add(note)) {
                return;
            }
        }
    }

    /** Removes the oldest. Null if there is none. */
    @SuppressWarnings("unchecked")
    N take(Object key) {
        if (!isUsed) {
            return null;
        }
        int place = placeOf(key);
        for (Object held; (held = places.get(place)) != null; ) {
            if (held instanceof Bucket) {
                return (N) ((Bucket) held).take(key, places, place);
            }
            if (((Note) held).get() != key) {
                return null;
            }
            if (places.compareAndSet(place, held, null)) {
                return (N) held;
            }
        }
        return null;
    }

    @SuppressWarnings("unchecked")
    N newest(Object key) {
        Object held = isUsed ? places.get(placeOf(key)) : null;
        if (held instanceof Bucket) {
            return (N) ((Bucket) held).newest(key);
        }
        return held != null && ((Note) held).get() == key ? (N) held : null;
    }

    private static final class Bucket {
        private Note first;
        private Note last;
        private int size = 1;
        private int sweepAt = FIRST_SWEEP;

        Bucket(Note only) {
            first = only;
            last = only;
        }

        /** False if it has been emptied, and so has left its place. */
        synchronized boolean add(Note note) {
            if (size == 0) {
                return false;
            }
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
            return true;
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

        synchronized Note take(Object key, AtomicReferenceArray<Object> places, int place) {
            for (Note before = null, note = first; note != null; before = note, note = note.next) {
                if (note.get() == key) {
                    remove(before, note);
                    if (size == 0) {
                        places.set(place, null);
                    }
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
