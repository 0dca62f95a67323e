package gale.storm;

import com.esotericsoftware.kryo.io.Output;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.apache.storm.tuple.MessageId;

/** A tuple's part in its trees. Nearly every tuple is in one tree or none, so the rest form a chain. */
final class Anchors extends MessageId {
    /** The position of the tuple's stream among its bolt's inputs. */
    final int input;
    final long root;
    final Anchors next;
    /** What an ack reports: the tuple's own edge, XORed with those of the tuples anchored to it. */
    long edges;
    /** When {@code execute} began, if this tuple is one of the few that are timed. */
    long startedNanos;

    Anchors(int input, long root, long edges, Anchors next) {
        super(null);
        this.input = input;
        this.root = root;
        this.edges = edges;
        this.next = next;
    }

    boolean isTracked() {
        return root != Port.NONE;
    }

    @Override
    public Map<Long, Long> getAnchorsToIds() {
        Map<Long, Long> all = new HashMap<>();
        for (Anchors tree = this; tree != null && tree.isTracked(); tree = tree.next) {
            all.put(tree.root, tree.edges);
        }
        return all;
    }

    @Override
    public Set<Long> getAnchors() {
        return getAnchorsToIds().keySet();
    }

    @Override
    public void serialize(Output out) throws IOException {
        makeId(getAnchorsToIds()).serialize(out);
    }

    @Override
    public boolean equals(Object other) {
        return this == other;
    }

    @Override
    public int hashCode() {
        return System.identityHashCode(this);
    }

    @Override
    public String toString() {
        return getAnchorsToIds().toString();
    }
}
