package gale.storm;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.storm.Config;
import org.apache.storm.Constants;
import org.apache.storm.generated.ShellComponent;
import org.apache.storm.hooks.info.BoltAckInfo;
import org.apache.storm.hooks.info.BoltExecuteInfo;
import org.apache.storm.hooks.info.BoltFailInfo;
import org.apache.storm.task.IBolt;
import org.apache.storm.task.IOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.topology.WindowedBoltExecutor;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.ObjectReader;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hands tuples to a bolt, and is its collector. Any thread may emit and ack. */
final class BoltTask extends Task implements IOutputCollector {
    private static final Logger LOG = LoggerFactory.getLogger(BoltTask.class);
    /** A run ends after about this long, so that ticks and figures are not late. */
    private static final long RUN_NANOS = 1_000_000;
    private static final int TUPLES_PER_CLOCK_READ = 16;

    private final Targets chosen = new Targets();
    private final LocalQueue.Reader[] queues;
    private final ValuesCodec codec;
    private IBolt bolt;
    private boolean isClosed;
    /** Inputs, less those that the executor's thread has settled; and those that other threads have. */
    private long unsettledHere;
    private final AtomicLong settledElsewhere = new AtomicLong();

    BoltTask(Worker worker, int id, Port port, Map<String, Object> config) {
        super(worker, id, port, config);
        queues = new LocalQueue.Reader[worker.layout.taskLimit()];
        codec = new ValuesCodec(worker.config);
    }

    @Override
    void open() {
        Object object = instantiate(worker.systemTopology.get_bolts().get(component.id()).get_bolt_object());
        bolt = object instanceof ShellComponent shell ? new ShellBolt(shell) : (IBolt) object;
        bolt.prepare(config, context, new OutputCollector(this));
    }

    @Override
    void handle(Call call, int outcomes) {
        if (call == Call.TICK) {
            Values rate = new Values(ObjectReader.getInt(config.get(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS)));
            execute(new TupleImpl(context, rate, Constants.SYSTEM_COMPONENT_ID, (int) Constants.SYSTEM_TASK_ID,
                Constants.SYSTEM_TICK_STREAM_ID));
        } else if (call == Call.CLOSE) {
            bolt.cleanup();
            synchronized (chosen) {
                isClosed = true;
            }
        }
    }

    /** Whether other threads may yet settle inputs. Many bolts never ack, and a drain must not wait for those. */
    boolean hasWorkElsewhere() {
        long elsewhere = settledElsewhere.get();
        boolean usesThreads = elsewhere > 0 || bolt instanceof WindowedBoltExecutor || bolt instanceof ShellBolt;
        return usesThreads && unsettledHere > elsewhere;
    }

    /**
     * Executes the first tuples in the inbox, which one task sent on one stream, and returns how many. Each has its
     * edge (8 bytes), the numbers of its roots and of its payload's bytes (4 each), and then those.
     */
    int executeRun(int input, int source, int streamIndex, int count) {
        try {
            return hasCrashed ? count : executeUntilPause(input, source, streamIndex, count);
        } catch (Throwable thrown) {
            crash(thrown);
            return count;
        }
    }

    private int executeUntilPause(int input, int source, int streamIndex, int count) {
        Layout.Component sender = worker.layout.componentOf(source);
        String stream = sender.streams().get(streamIndex).id();
        int stormSource = worker.layout.stormId(source);
        LocalQueue.Reader queue = queueFrom(source);
        Anchors untracked = new Anchors(input, Port.NONE, 0, null);
        long started = System.nanoTime();
        int offset = 0;
        for (int done = 1; ; done++) {
            if (done % TUPLES_PER_CLOCK_READ == 1 && queue != null) {
                queue.prefetch(Math.min(TUPLES_PER_CLOCK_READ, count - done + 1));
            }
            long edge = inbox.getLong(offset);
            int roots = inbox.getInt(offset + 8);
            int payloadBytes = inbox.getInt(offset + 12);
            offset += 16;
            Anchors anchors = roots > 0 ? null : done > 1 ? untracked : new Anchors(input, Port.NONE, 0, null);
            for (int i = 0; i < roots; i++, offset += Long.BYTES) {
                anchors = new Anchors(input, inbox.getLong(offset), edge, anchors);
            }
            if (done == 1) {
                anchors.startedNanos = started;
            }
            List<Object> values = queue != null ? queue.take() : codec.decode(inbox, offset, payloadBytes);
            offset += payloadBytes;
            unsettledHere++;
            execute(new TupleImpl(context, values, sender.id(), stormSource, stream, anchors));
            if (done == count || done % TUPLES_PER_CLOCK_READ == 0
                && (emitter.buffer.shouldPause() || System.nanoTime() - started > RUN_NANOS)) {
                return done;
            }
        }
    }

    private LocalQueue.Reader queueFrom(int source) {
        if (queues[source] == null && worker.layout.isLocal(source)) {
            queues[source] = worker.queue(source, id).reader();
        }
        return queues[source];
    }

    private void execute(Tuple tuple) {
        if (isDebug) {
            LOG.info("execute {}", tuple);
        }
        if (!hasHooks()) {
            bolt.execute(tuple);
            return;
        }
        long started = System.nanoTime();
        bolt.execute(tuple);
        new BoltExecuteInfo(tuple, context.getThisTaskId(), (System.nanoTime() - started) / 1_000_000).applyOn(context);
    }

    @Override
    public List<Integer> emit(String streamId, Collection<Tuple> anchors, List<Object> values) {
        return send(streamId, null, anchors, values);
    }

    @Override
    public void emitDirect(int taskId, String streamId, Collection<Tuple> anchors, List<Object> values) {
        send(streamId, taskId, anchors, values);
    }

    @Override
    void emitUntracked(String streamId, List<Object> values) {
        send(streamId, null, null, values);
    }

    private List<Integer> send(String streamId, Integer directTask, Collection<Tuple> anchors, List<Object> values) {
        Emitter.Stream stream = emitter.stream(streamId);
        List<Integer> targets;
        // The lock gives the task one order of emits, in the engine and in the local queues alike.
        synchronized (chosen) {
            if (isClosed) {
                return List.of();
            }
            emitter.choose(stream, directTask, values, true, chosen);
            emitter.begin(chosen, values);
            Anchors only = anchors instanceof List<Tuple> list && list.size() == 1 ? trees(list.get(0)) : null;
            if (only != null && only.next == null) {
                emitter.buffer.add(only.root);
                only.edges ^= sendWithRoots(stream, 1, values);
            } else if (anchors == null || anchors.isEmpty()) {
                sendWithRoots(stream, 0, values);
            } else {
                sendToAllTrees(stream, anchors, values);
            }
            targets = chosen.stormIds(worker.layout);
            emitter.offerToTap(stream, values);
        }
        emitter.announce(stream, values, targets);
        return targets;
    }

    /** The tuple joins each tree once, through the first of its anchors that is in it. */
    private void sendToAllTrees(Emitter.Stream stream, Collection<Tuple> anchors, List<Object> values) {
        Map<Long, Anchors> parents = new HashMap<>();
        for (Tuple anchor : anchors) {
            for (Anchors tree = trees(anchor); tree != null; tree = tree.next) {
                if (parents.putIfAbsent(tree.root, tree) == null) {
                    emitter.buffer.add(tree.root);
                }
            }
        }
        long edges = sendWithRoots(stream, parents.size(), values);
        parents.values().forEach(parent -> parent.edges ^= edges);
    }

    private long sendWithRoots(Emitter.Stream stream, int roots, List<Object> values) {
        int payloadBytes = emitter.commit(chosen, values);
        return port.emitFromBolt(emitter.buffer.address(), stream.index(), chosen.size(), roots, payloadBytes);
    }

    /** The first tree of a tracked tuple. */
    private static Anchors trees(Tuple tuple) {
        return tuple.getMessageId() instanceof Anchors anchors && anchors.isTracked() ? anchors : null;
    }

    @Override
    public void ack(Tuple input) {
        long nanos = settle(Port.ACK, input);
        if (hasHooks()) {
            new BoltAckInfo(input, context.getThisTaskId(), milliseconds(nanos)).applyOn(context);
        }
    }

    @Override
    public void fail(Tuple input) {
        long nanos = settle(Port.FAIL, input);
        if (hasHooks()) {
            new BoltFailInfo(input, context.getThisTaskId(), milliseconds(nanos)).applyOn(context);
        }
    }

    @Override
    public void resetTimeout(Tuple input) {
        settle(Port.RESET_TIMEOUT, input);
    }

    /** Returns how long the bolt had the tuple, if that was timed. */
    private long settle(int verdict, Tuple input) {
        if (!(input.getMessageId() instanceof Anchors first)) {
            return Port.NONE;
        }
        long nanos = first.startedNanos == 0 ? Port.NONE : System.nanoTime() - first.startedNanos;
        port.settle(verdict, first.input, first.root, first.edges, nanos);
        for (Anchors tree = first.next; tree != null; tree = tree.next) {
            port.settle(verdict, Port.NONE, tree.root, tree.edges, Port.NONE);
        }
        if (verdict != Port.RESET_TIMEOUT && Thread.currentThread() == executor) {
            unsettledHere--;
        } else if (verdict != Port.RESET_TIMEOUT) {
            settledElsewhere.incrementAndGet();
        }
        return nanos;
    }

    private static long milliseconds(long nanos) {
        return nanos == Port.NONE ? -1 : nanos / 1_000_000;
    }

    /** The engine sends every emit within a few milliseconds, unasked. */
    @Override
    public void flush() {}
}
