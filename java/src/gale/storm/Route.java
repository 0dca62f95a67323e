package gale.storm;

import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.apache.storm.daemon.GrouperFactory;
import org.apache.storm.generated.Grouping;
import org.apache.storm.grouping.LoadAwareCustomStreamGrouping;
import org.apache.storm.grouping.LoadMapping;
import org.apache.storm.tuple.Fields;

/** One bolt's subscription to a stream. Keys are arbitrary objects, so they are hashed here, as Storm hashes them. */
final class Route {
    private enum Kind { ALL, SHUFFLE, FIELDS, DIRECT, CUSTOM }

    private final Task task;
    private final int stream;
    private final int position;
    private final int first;
    private final int count;
    private final Kind kind;
    /** The targets in this worker, or all if it has none. */
    private final int[] nearest;
    private int[] key;
    private LoadAwareCustomStreamGrouping custom;

    /** The route to the reader at {@code position}, of the task's stream at {@code stream}. */
    Route(Task task, int stream, int position, Layout.Component reader, Grouping grouping) {
        this.task = task;
        this.stream = stream;
        this.position = position;
        first = reader.firstTask();
        boolean isGlobal = grouping.is_set_fields() && grouping.get_fields().isEmpty();
        count = isGlobal ? 1 : reader.taskCount();
        int[] local = IntStream.range(first, first + count).filter(task.worker.layout::isLocal).toArray();
        nearest = local.length > 0 ? local : IntStream.range(first, first + count).toArray();
        kind = switch (grouping.getSetField()) {
            case DIRECT -> Kind.DIRECT;
            case CUSTOM_OBJECT, CUSTOM_SERIALIZED -> Kind.CUSTOM;
            case ALL -> Kind.ALL;
            case FIELDS -> count == 1 ? Kind.ALL : Kind.FIELDS;
            case SHUFFLE, LOCAL_OR_SHUFFLE, NONE -> count == 1 ? Kind.ALL : Kind.SHUFFLE;
        };
        String streamId = task.component.streams().get(stream).id();
        Fields fields = task.context.getThisOutputFields(streamId);
        if (kind == Kind.FIELDS) {
            key = grouping.get_fields().stream().mapToInt(fields::fieldIndex).toArray();
        } else if (kind == Kind.CUSTOM) {
            List<Integer> targets = task.context.getComponentTasks(reader.id());
            custom = GrouperFactory.mkGrouper(
                task.context, task.component.id(), streamId, fields, grouping, targets, task.config);
            custom.refreshLoad(new LoadMapping());
        }
    }

    /** Adds the tasks that get a copy. Only a caller that {@code mayAskEngine} is steered by load. */
    void choose(List<Object> values, boolean mayAskEngine, Targets chosen) {
        switch (kind) {
            case ALL -> {
                for (int i = 0; i < count; i++) {
                    chosen.add(first + i);
                }
            }
            case SHUFFLE -> chosen.add(mayAskEngine
                ? task.port.shuffle(stream, position) : nearest[ThreadLocalRandom.current().nextInt(nearest.length)]);
            case FIELDS -> chosen.add(first + Math.floorMod(hash(values), count));
            case CUSTOM -> chooseCustom(values, chosen);
            default -> throw new IllegalArgumentException("Cannot do regular emit to direct stream");
        }
    }

    /** Adds the target of a direct emit, if it is one of this reader's tasks. */
    void chooseDirect(int target, Targets chosen) {
        if (has(target)) {
            if (kind != Kind.DIRECT) {
                throw new IllegalArgumentException("Cannot emitDirect to a task expecting a regular grouping");
            }
            chosen.add(target);
        }
    }

    private void chooseCustom(List<Object> values, Targets chosen) {
        for (int stormId : custom.chooseTasks(task.context.getThisTaskId(), values)) {
            int target = task.worker.layout.galeId(stormId);
            if (!has(target)) {
                throw new IllegalArgumentException("a custom grouping chose task " + stormId + ", which is no target");
            }
            chosen.add(target);
        }
    }

    private boolean has(int target) {
        return target >= first && target < first + count;
    }

    /** What {@code Arrays.deepHashCode} gives for the key's values, without copying them. */
    private int hash(List<Object> values) {
        int hash = 1;
        for (int field : key) {
            Object value = values.get(field);
            boolean isPlain = value != null && !value.getClass().isArray();
            hash = 31 * hash + (isPlain ? value.hashCode() : Arrays.deepHashCode(new Object[] {value}) - 31);
        }
        return hash;
    }
}
