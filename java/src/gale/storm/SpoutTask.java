package gale.storm;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.generated.ShellComponent;
import org.apache.storm.hooks.info.SpoutAckInfo;
import org.apache.storm.hooks.info.SpoutFailInfo;
import org.apache.storm.spout.ISpout;
import org.apache.storm.spout.ISpoutOutputCollector;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.spout.SpoutOutputCollector;

/** Polls a spout, tells it of its trees, and is its collector. Emits from other threads wait for the spout's own. */
final class SpoutTask extends Task implements ISpoutOutputCollector {
    private static final int MAX_WAITING_EMITS = 4096;
    private static final long ROOM_POLL_NANOS = 1_000_000;

    private record WaitingEmit(Emitter.Stream stream, Targets targets, List<Object> values, Object id,
        boolean hasPermit) {}

    private final Targets chosen = new Targets();
    private final Queue<WaitingEmit> waiting = new ConcurrentLinkedQueue<>();
    private final Semaphore room = new Semaphore(MAX_WAITING_EMITS);
    private final boolean hasAckers;
    private ISpout spout;
    /** Whether the engine takes emits in the current call. */
    private boolean maySend;
    private long sent;

    /**
     * The message ids of open trees, which the engine knows by their slots. The slots from {@code pending} on are free.
     */
    private Object[] messageIds = {};
    private int[] slots = {};
    private int pending;

    SpoutTask(Worker worker, int id, Port port, Map<String, Object> config) {
        super(worker, id, port, config);
        hasAckers = StormCommon.hasAckers(worker.config);
    }

    @Override
    void open() {
        Object object = instantiate(worker.systemTopology.get_spouts().get(component.id()).get_spout_object());
        spout = object instanceof ShellComponent shell ? new ShellSpout(shell) : (ISpout) object;
        spout.open(config, context, new SpoutOutputCollector(this));
    }

    @Override
    void handle(Call call, int outcomes) {
        maySend = call == Call.NEXT_TUPLE || call == Call.WAKE;
        if (maySend) {
            sendWaiting();
        }
        deliver(outcomes);
        switch (call) {
            case ACTIVATE -> spout.activate();
            case DEACTIVATE -> spout.deactivate();
            case NEXT_TUPLE -> poll();
            case CLOSE -> {
                // Nothing takes emits any more, so no thread may wait for room.
                room.release(Integer.MAX_VALUE / 2);
                spout.close();
            }
            default -> { }
        }
        maySend = false;
    }

    private void poll() {
        long before;
        do {
            before = sent;
            spout.nextTuple();
        } while (sent != before && !emitter.buffer.shouldPause());
    }

    /** Each outcome in the inbox is a slot, or its complement if the tree failed. */
    private void deliver(int outcomes) {
        for (int i = 0; i < outcomes; i++) {
            int outcome = inbox.getInt(i * Integer.BYTES);
            int slot = outcome < 0 ? ~outcome : outcome;
            Object messageId = messageIds[slot];
            messageIds[slot] = null;
            slots[--pending] = slot;
            if (outcome < 0) {
                fail(messageId);
            } else {
                ack(messageId);
            }
        }
    }

    private void ack(Object messageId) {
        spout.ack(messageId);
        if (hasHooks()) {
            new SpoutAckInfo(messageId, context.getThisTaskId(), null).applyOn(context);
        }
    }

    private void fail(Object messageId) {
        spout.fail(messageId);
        if (hasHooks()) {
            new SpoutFailInfo(messageId, context.getThisTaskId(), null).applyOn(context);
        }
    }

    @Override
    public List<Integer> emit(String streamId, List<Object> values, Object messageId) {
        return emit(streamId, null, values, messageId);
    }

    @Override
    public void emitDirect(int taskId, String streamId, List<Object> values, Object messageId) {
        emit(streamId, taskId, values, messageId);
    }

    @Override
    void emitUntracked(String streamId, List<Object> values) {
        emit(streamId, null, values, null);
    }

    private List<Integer> emit(String streamId, Integer directTask, List<Object> values, Object messageId) {
        Emitter.Stream stream = emitter.stream(streamId);
        boolean isExecutor = Thread.currentThread() == executor;
        boolean isPrompt = isExecutor && maySend;
        Targets targets = isPrompt ? chosen : new Targets();
        // A custom grouping is for one thread at a time.
        synchronized (chosen) {
            emitter.choose(stream, directTask, values, isPrompt, targets);
        }
        List<Integer> stormIds = targets.stormIds(worker.layout);
        emitter.announce(stream, values, stormIds);
        if (isPrompt) {
            send(stream, targets, values, messageId);
        } else {
            waiting.add(new WaitingEmit(stream, targets, values, messageId, !isExecutor && awaitRoom()));
            port.request("wake", Map.of());
        }
        return stormIds;
    }

    /** Takes a permit, unless the executor is waiting in the spout's own code, perhaps for the caller. */
    private boolean awaitRoom() {
        while (!room.tryAcquire()) {
            Thread.State state = executor.getState();
            if (state == Thread.State.BLOCKED || state == Thread.State.WAITING) {
                return false;
            }
            LockSupport.parkNanos(ROOM_POLL_NANOS);
        }
        return true;
    }

    private void sendWaiting() {
        // Each waiting emit has asked for a wake of its own, so those that come meanwhile can be left for the next.
        for (int left = waiting.size(); left > 0; left--) {
            WaitingEmit emit = waiting.remove();
            room.release(emit.hasPermit ? 1 : 0);
            send(emit.stream, emit.targets, emit.values, emit.id);
        }
    }

    private void send(Emitter.Stream stream, Targets targets, List<Object> values, Object messageId) {
        emitter.begin(targets, values);
        int slot = messageId != null && hasAckers ? keep(messageId) : Port.NONE;
        int payloadBytes = emitter.commit(targets, values);
        port.emitFromSpout(emitter.buffer.address(), stream.index(), targets.size(), slot, payloadBytes);
        sent++;
        emitter.offerToTap(stream, values);
        if (messageId != null && !hasAckers) {
            ack(messageId);
        }
    }

    private int keep(Object messageId) {
        if (pending == slots.length) {
            messageIds = Arrays.copyOf(messageIds, Math.max(64, 2 * pending));
            slots = new int[messageIds.length];
            Arrays.setAll(slots, slot -> slot);
        }
        int slot = slots[pending++];
        messageIds[slot] = messageId;
        return slot;
    }

    @Override
    public long getPendingCount() {
        return pending;
    }

    /** The engine sends every emit within a few milliseconds, unasked. */
    @Override
    public void flush() {}
}
