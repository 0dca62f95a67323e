package gale.bench.storm;

import java.util.concurrent.ThreadLocalRandom;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/**
 * Tuples that take random paths through the graph once the measurement is over.
 *
 * <p>Storm does not flush a part-filled batch that came from another worker or once met a full queue.
 * Without more traffic, the last tuples of a run would time out there.
 */
final class Filler {
    static final String STREAM = "filler";
    static final Fields FIELDS = new Fields("path");
    static final long GAP_NS = 50_000;

    private Filler() {}

    static Values next() {
        return new Values(ThreadLocalRandom.current().nextInt());
    }
}
