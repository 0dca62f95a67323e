package gale.bench;

import java.io.Serializable;

/** A workload with state, and its records. They are described in the Rust twin, {@code common/src/state/mod.rs}. */
public record Stateful(Workload workload, long keys, long checkpointMs, boolean crashes) implements Serializable {
    public static final long ADS_WINDOW_MS = 10_000;
    public static final long TOP_WINDOW_MS = 10_000;
    public static final long TOP_SLIDE_MS = 2_000;
    public static final int TOP_KEYS = 10;
    public static final long JOIN_WINDOW_MS = 1_000;
    private static final long RECORDS_PER_MS = 100;
    private static final long OPEN_ORDERS = 1_000;

    /** What is computed. */
    public enum Workload { COUNT, ADS, TOP, JOIN }

    public static long eventTime(long position) {
        return position / RECORDS_PER_MS;
    }

    public static long countedKey(long keys, long sources, long source, long position) {
        long turn = position * sources + source;
        return turn < keys ? turn : below(turn, keys);
    }

    public static long customer(long order) {
        return below(order, 1_000_000);
    }

    public static long paidOrder(long position) {
        return Math.max(0, position - below(position, OPEN_ORDERS));
    }

    public static long paidCents(long position) {
        return below(~position, 100_000);
    }

    private static long below(long seed, long bound) {
        return (mix(seed) >>> 32) * bound >>> 32;
    }

    static long mix(long seed) {
        long once = (seed + 1) * 0x9e3779b97f4a7c15L;
        return (once ^ once >>> 32) * 0x9e3779b97f4a7c15L;
    }
}
