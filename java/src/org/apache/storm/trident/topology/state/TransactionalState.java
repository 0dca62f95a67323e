package org.apache.storm.trident.topology.state;

import gale.storm.TridentProgress;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.shade.net.minidev.json.JSONValue;

/** Takes the place of Storm's class of this name, which is Trident's only use of ZooKeeper. */
public class TransactionalState {
    private final TridentProgress progress;

    protected TransactionalState(Map<String, Object> conf, String id, String subroot) {
        progress = new TridentProgress(conf.get(Config.TRANSACTIONAL_ZOOKEEPER_ROOT) + "/" + id + "/" + subroot);
    }

    public static TransactionalState newUserState(Map<String, Object> conf, String id) {
        return new TransactionalState(conf, id, "user");
    }

    public static TransactionalState newCoordinatorState(Map<String, Object> conf, String id) {
        return new TransactionalState(conf, id, "coordinator");
    }

    public void setData(String path, Object value) {
        progress.write(path, JSONValue.toJSONString(value));
    }

    public Object getData(String path) {
        return progress.read(path).get(path) instanceof String json ? JSONValue.parse(json) : null;
    }

    public void delete(String path) {
        progress.write(path, null);
    }

    /** A task calls this when it is given a partition, which another task may have had since its last use here. */
    public void mkdir(String path) {
        progress.takeOver(path);
    }

    public List<String> list(String path) {
        String folder = path + "/";
        return new ArrayList<>(progress.read(path).keySet().stream().filter(known -> known.startsWith(folder))
            .map(known -> known.substring(folder.length()).split("/", 2)[0]).distinct().toList());
    }

    public void close() {}
}
