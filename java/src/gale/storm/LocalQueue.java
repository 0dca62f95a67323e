package gale.storm;

import java.util.List;
import org.apache.storm.tuple.Values;

/**
 * The values on their way from one task to another in the same worker. The engine carries an empty record for each, in
 * the same order. That record bounds the queue by credit, and makes each write visible before it is read.
 */
record LocalQueue(Writer writer, Reader reader) {
    /** A segment's last slot holds the next segment. */
    private static final int SLOTS = 127;

    static LocalQueue empty() {
        Object[] first = new Object[SLOTS + 1];
        return new LocalQueue(new Writer(first), new Reader(first));
    }

    /** The two ends are made together and used by different threads, so they must not share a cache line. */
    @SuppressWarnings("unused")
    private static class Padded {
        private int gap;
        private long gap1, gap2, gap3, gap4, gap5, gap6, gap7, gap8;
    }

    static final class Writer extends Padded {
        private Object[] segment;
        private int position;

        private Writer(Object[] first) {
            segment = first;
        }

        void add(List<Object> values) {
            if (position == SLOTS) {
                Object[] next = new Object[SLOTS + 1];
                segment[SLOTS] = next;
                segment = next;
                position = 0;
            }
            segment[position++] = values;
        }
    }

    static final class Reader extends Padded {
        private Object[] segment;
        private int position;
        /** It keeps the compiler from dropping the reads of {@link #prefetch}. */
        private int touched;

        private Reader(Object[] first) {
            segment = first;
        }

        /**
         * Reads the first value of the next few lists, which must all have been announced. They are in another core's
         * cache, and a tight loop fetches them side by side, where a bolt would wait for each in turn.
         */
        void prefetch(int count) {
            int sum = 0;
            for (int slot = position; slot < Math.min(position + count, SLOTS); slot++) {
                if (segment[slot] instanceof Values values && !values.isEmpty()) {
                    sum += values.get(0) instanceof String text ? text.length() : 1;
                }
            }
            touched = sum;
        }

        @SuppressWarnings("unchecked")
        List<Object> take() {
            if (position == SLOTS) {
                Object[] next = (Object[]) segment[SLOTS];
                // A segment that has grown old would otherwise keep all later ones from being collected young.
                segment[SLOTS] = null;
                segment = next;
                position = 0;
            }
            List<Object> values = (List<Object>) segment[position];
            segment[position++] = null;
            return values;
        }
    }
}
