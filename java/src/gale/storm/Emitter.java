package gale.storm;

import com.esotericsoftware.kryo.io.Output;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.generated.Grouping;
import org.apache.storm.hooks.info.EmitInfo;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What the emits of spouts and bolts share: choosing targets, and getting the values to them. */
final class Emitter {
    private static final Logger LOG = LoggerFactory.getLogger(Emitter.class);

    /** A declared stream, by its position in the engine. */
    record Stream(String id, int index, Route[] routes) {}

    final EmitBuffer buffer = new EmitBuffer();
    private final Task task;
    private final Layout layout;
    private final Map<String, Stream> streams = new HashMap<>();
    /** By target task, made at the first emit to it. */
    private final LocalQueue.Writer[] queues;
    private final ValuesCodec codec;
    private Output payload;

    Emitter(Task task) {
        this.task = task;
        layout = task.worker.layout;
        queues = new LocalQueue.Writer[layout.taskLimit()];
        codec = new ValuesCodec(task.worker.config);
        for (Layout.Stream stream : task.component.streams()) {
            GlobalStreamId id = new GlobalStreamId(task.component.id(), stream.id());
            List<Route> routes = new ArrayList<>();
            for (int position = 0; position < stream.readers().size(); position++) {
                Layout.Component reader = layout.component(stream.readers().get(position));
                Grouping grouping = task.worker.common(reader.id()).get_inputs().get(id);
                if (grouping != null) {
                    routes.add(new Route(task, streams.size(), position, reader, grouping));
                }
            }
            streams.put(stream.id(), new Stream(stream.id(), streams.size(), routes.toArray(Route[]::new)));
        }
    }

    boolean declares(String streamId) {
        return streams.containsKey(streamId);
    }

    Stream stream(String id) {
        Stream stream = streams.get(id);
        if (stream == null) {
            throw new IllegalArgumentException("Unknown stream ID: " + id);
        }
        return stream;
    }

    /** Fills {@code chosen}, by the groupings unless a direct emit has named its task. */
    void choose(Stream stream, Integer directTask, List<Object> values, boolean mayAskEngine, Targets chosen) {
        chosen.clear();
        for (Route route : stream.routes) {
            if (directTask == null) {
                route.choose(values, mayAskEngine, chosen);
            } else {
                route.chooseDirect(layout.galeId(directTask), chosen);
            }
        }
    }

    /** Starts the buffer with the targets, and encodes the values if one is in another worker. That may throw. */
    void begin(Targets chosen, List<Object> values) {
        buffer.clear();
        payload = null;
        for (int i = 0; i < chosen.size(); i++) {
            buffer.add(chosen.get(i));
            if (payload == null && !layout.isLocal(chosen.get(i))) {
                payload = codec.encode(values);
            }
        }
    }

    /**
     * Ends the buffer, queues the values for this worker's tasks, and returns the payload's length. A send must follow.
     */
    int commit(Targets chosen, List<Object> values) {
        int payloadBytes = buffer.finish(payload);
        for (int i = 0; i < chosen.size(); i++) {
            int target = chosen.get(i);
            if (layout.isLocal(target)) {
                if (queues[target] == null) {
                    queues[target] = task.worker.queue(task.id, target).writer();
                }
                queues[target].add(values);
            }
        }
        return payloadBytes;
    }

    /** Shows a tuple that was just sent to an operator who has asked for it. */
    void offerToTap(Stream stream, List<Object> values) {
        if (buffer.isTapped()) {
            List<Object> shown = new ArrayList<>();
            for (Object value : values) {
                boolean isJson = value == null || value instanceof Boolean || value instanceof Long
                    || value instanceof Integer || value instanceof Double number && Double.isFinite(number);
                shown.add(isJson ? value : describe(value));
            }
            task.port.request("tap", Map.of("stream", stream.index, "values", shown));
        }
    }

    /** The next bolt may be changing the value already, and a tap must not fail the emit. */
    private static String describe(Object value) {
        try {
            return value.toString();
        } catch (RuntimeException unprintable) {
            return value.getClass().getName();
        }
    }

    /** Tells hooks, and the log under {@code topology.debug}. */
    void announce(Stream stream, List<Object> values, List<Integer> targets) {
        if (task.isDebug) {
            LOG.info("emit {}:{} {} {}", task.component.id(), task.context.getThisTaskId(), stream.id, values);
        }
        if (task.hasHooks()) {
            new EmitInfo(values, stream.id, task.context.getThisTaskId(), targets).applyOn(task.context);
        }
    }
}
