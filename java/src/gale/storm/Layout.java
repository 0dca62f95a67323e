package gale.storm;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.generated.StormTopology;

/**
 * The tasks and streams as the engine numbers them. Components see Storm's task ids instead, which count its ackers
 * too, because stateful bolts store their state under those.
 */
final class Layout {
    /** A stream, and the bolts that read it in the engine's order. */
    record Stream(String id, List<String> readers) {}

    record Component(String id, int firstTask, int taskCount, List<Stream> streams) {}

    final Map<Integer, String> componentByStormId = new HashMap<>();
    final Map<String, List<Integer>> stormIdsByComponent = new HashMap<>();
    final List<Integer> localStormIds;
    private final Map<String, Component> components = new HashMap<>();
    private final Component[] componentByTask;
    private final Integer[] stormIds;
    private final int[] galeIds;
    private final boolean[] isLocal;

    Layout(Map<String, Object> described, StormTopology withSystemComponents) {
        for (Map<String, Object> component : Json.<Map<String, Object>>list(described.get("components"))) {
            List<Stream> streams = Json.<Map<String, Object>>list(component.get("streams")).stream()
                .map(stream -> new Stream((String) stream.get("id"), Json.list(stream.get("readers")))).toList();
            String id = (String) component.get("id");
            components.put(id, new Component(id, (int) component.get("first"), (int) component.get("count"), streams));
        }
        int limit = 1 + components.values().stream().mapToInt(Component::taskCount).sum();
        componentByTask = new Component[limit];
        stormIds = new Integer[limit];
        isLocal = new boolean[limit];
        new TreeMap<>(StormCommon.allComponents(withSystemComponents)).forEach(this::number);
        galeIds = new int[componentByStormId.size() + 1];
        IntStream.range(1, limit).forEach(task -> galeIds[stormIds[task]] = task);
        List<Integer> local = Json.list(described.get("local_tasks"));
        local.forEach(task -> isLocal[task] = true);
        localStormIds = local.stream().map(this::stormId).sorted().toList();
    }

    private void number(String id, Object specification) {
        Component own = components.get(id);
        int count = own != null ? own.taskCount : StormCommon.getComponentCommon(specification).get_parallelism_hint();
        List<Integer> ids = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            Integer stormId = componentByStormId.size() + 1;
            componentByStormId.put(stormId, id);
            ids.add(stormId);
            if (own != null) {
                stormIds[own.firstTask + i] = stormId;
                componentByTask[own.firstTask + i] = own;
            }
        }
        stormIdsByComponent.put(id, ids);
    }

    Component component(String id) {
        return components.get(id);
    }

    Component componentOf(int task) {
        return componentByTask[task];
    }

    /** One more than the highest of Gale's task ids. */
    int taskLimit() {
        return stormIds.length;
    }

    Integer stormId(int task) {
        return stormIds[task];
    }

    /** It is 0, which no task has, for an id that is unknown or an acker's. */
    int galeId(int stormId) {
        return stormId > 0 && stormId < galeIds.length ? galeIds[stormId] : 0;
    }

    boolean isLocal(int task) {
        return isLocal[task];
    }
}
