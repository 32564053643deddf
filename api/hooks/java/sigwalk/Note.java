package java.sigwalk;

import java.lang.ref.WeakReference;

/** Ties a span to an object of the program, without keeping that object alive. */
class Note extends WeakReference<Object> {
    final long innermost;
    final long outermost;
    Note next;

    Note(Object key, long innermost, long outermost) {
        super(key);
        this.innermost = innermost;
        this.outermost = outermost;
    }

    /** Whether it can be dropped. */
    boolean isStale() {
        return get() == null || !(Spans.isOpen(outermost) || Spans.isOpen(innermost));
    }

    /** A note that alone would end its span. */
    static class Owning extends Note {
        Owning(Object key, long span, long outermost) {
            super(key, span, outermost);
        }

        @Override
        boolean isStale() {
            if (get() == null) {
                Spans.abandon(innermost);
            }
            return !Spans.isOpen(innermost);
        }
    }
}
