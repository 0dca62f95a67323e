package gale.storm;

import java.util.Map;
import java.util.TreeMap;

/**
 * Trident's tree of small values, in {@code gale.state.store}. Each top-level name is stored as one document with one
 * owner, because the tasks that share a root each write names of their own.
 */
public final class TridentProgress {
    private final Port port;
    private final String root;
    /** The documents that this task owns, each with its values by path. */
    private final Map<String, Map<String, Object>> owned = new TreeMap<>();

    /** It must be made on an executor's thread, as Trident does. */
    public TridentProgress(String root) {
        this.port = Task.current().port;
        this.root = root;
    }

    /** Makes this task the owner of the path's document, whoever had it. */
    public synchronized void takeOver(String path) {
        owned.put(name(path), new TreeMap<>(Json.map(port.request("take_progress", Map.of("name", name(path))))));
    }

    /** Stores a value as JSON text, or removes it if that is null. It is durable on return. */
    public synchronized void write(String path, String json) {
        if (!owned.containsKey(name(path))) {
            takeOver(path);
        }
        Map<String, Object> values = owned.get(name(path));
        values.compute(path, (same, before) -> json);
        port.request("write_progress", Map.of("name", name(path), "values", values));
    }

    /** All values of the path's document, as JSON text by path. */
    public synchronized Map<String, Object> read(String path) {
        Map<String, Object> own = owned.get(name(path));
        return own != null ? Map.copyOf(own) : Json.map(port.request("read_progress", Map.of("name", name(path))));
    }

    private String name(String path) {
        return root + "/" + path.split("/", 2)[0];
    }
}
