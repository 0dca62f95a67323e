package gale.storm;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.storm.Config;
import org.apache.storm.daemon.StormCommon;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.hooks.IWorkerHook;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.task.WorkerUserContext;
import org.apache.storm.tuple.Fields;
import org.apache.storm.utils.ObjectReader;
import org.apache.storm.utils.Utils;

/** What one worker's tasks share. Under {@code LocalCluster}, a JVM has one for each topology. */
final class Worker {
    /** The settings that no component can have its own value of. */
    private static final List<String> WORKER_WIDE =
        List.of(Config.STORM_CLUSTER_MODE, Config.TOPOLOGY_KRYO_REGISTER, Config.TOPOLOGY_KRYO_DECORATORS);

    final Map<String, Object> config = new HashMap<>();
    final Layout layout;
    final StormTopology systemTopology;
    final StormMetricRegistry metrics = new StormMetricRegistry();
    final boolean isLocalMode;
    final int port;

    private final StormTopology topology;
    private final String id;
    private final String resources;
    private final String pids;
    private final Map<String, Map<String, Fields>> fields = new HashMap<>();
    private final Map<String, Object> userResources = new ConcurrentHashMap<>();
    private final ExecutorService sharedPool;
    private final Map<List<Integer>, LocalQueue> queues = new ConcurrentHashMap<>();
    /** Each executor is a thread. */
    private final ThreadLocal<Map<String, Object>> executorData = ThreadLocal.withInitial(HashMap::new);
    private final List<IWorkerHook> hooks = new ArrayList<>();
    private final AtomicInteger unclosedTasks;

    /** The engine calls this as the first task opens. The JSON is made in {@code worker.rs}. */
    Worker(byte[] stormTopology, byte[] json) throws InvalidTopologyException, IOException {
        Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader());
        Map<String, Object> described = Json.map(Json.read(json));
        topology = Utils.thriftDeserialize(StormTopology.class, stormTopology);
        id = (String) described.get("id");
        port = (int) described.get("port");
        resources = (String) described.get("resources");
        pids = Files.createDirectories(Path.of((String) described.get("pids"))).toString();
        isLocalMode = (boolean) described.get("is_local_mode");
        config.putAll(Utils.readDefaultConfig());
        config.putAll(Json.map(described.get("config")));
        config.put(Config.STORM_CLUSTER_MODE, isLocalMode ? "local" : "distributed");
        mergeKryoSettings();
        systemTopology = StormCommon.systemTopology(config, topology);
        layout = new Layout(described, systemTopology);
        for (String component : StormCommon.allComponents(systemTopology).keySet()) {
            Map<String, Fields> streams = fields.computeIfAbsent(component, absent -> new HashMap<>());
            common(component).get_streams().forEach((name, info) ->
                streams.put(name, new Fields(info.get_output_fields())));
        }
        sharedPool = Executors.newFixedThreadPool(ObjectReader.getInt(config.get(
            Config.TOPOLOGY_WORKER_SHARED_THREAD_POOL_SIZE)));
        unclosedTasks = new AtomicInteger(layout.localStormIds.size());
        startHooks();
        metrics.start(config, port);
    }

    /** Every task must register the same classes, whichever component asked for them. */
    private void mergeKryoSettings() {
        List<Map<String, Object>> layers = new ArrayList<>();
        new TreeMap<>(StormCommon.allComponents(topology)).values().forEach(it ->
            layers.add(StormCommon.componentConf(it)));
        layers.add(config);
        Map<String, Object> serializers = new TreeMap<>();
        Set<String> decorators = new LinkedHashSet<>();
        for (Map<String, Object> layer : layers) {
            Object registered = layer.get(Config.TOPOLOGY_KRYO_REGISTER);
            for (Object entry : registered instanceof Map ? List.of(registered) : Json.list(registered)) {
                if (entry instanceof String className) {
                    serializers.putIfAbsent(className, null);
                } else {
                    serializers.putAll(Json.map(entry));
                }
            }
            decorators.addAll(Json.list(layer.get(Config.TOPOLOGY_KRYO_DECORATORS)));
        }
        config.put(Config.TOPOLOGY_KRYO_REGISTER, serializers);
        config.put(Config.TOPOLOGY_KRYO_DECORATORS, new ArrayList<>(decorators));
    }

    private void startHooks() {
        WorkerUserContext context = new WorkerUserContext(topology, config, layout.componentByStormId,
            layout.stormIdsByComponent, fields, id, resources, pids, port, layout.localStormIds, defaultResources(),
            userResources, null, null, null);
        for (ByteBuffer serialized : Json.<ByteBuffer>list(topology.get_worker_hooks())) {
            IWorkerHook hook = Utils.javaDeserialize(Utils.toByteArray(serialized), IWorkerHook.class);
            hook.start(config, context);
            hooks.add(hook);
        }
    }

    /** The engine calls this on the task's own thread. */
    Task task(int task, long portAddress, byte[] componentConfig) {
        Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader());
        Map<String, Object> own = new HashMap<>(config);
        own.putAll(Json.map(Json.read(componentConfig)));
        WORKER_WIDE.forEach(key -> own.put(key, config.get(key)));
        Port port = new Port(portAddress);
        boolean isSpout = topology.get_spouts().containsKey(layout.componentOf(task).id());
        return isSpout ? new SpoutTask(this, task, port, own) : new BoltTask(this, task, port, own);
    }

    TopologyContext context(int task, Map<Integer, Map<Integer, Map<String, IMetric>>> registered,
        AtomicBoolean isOpen) {
        return new TopologyContext(topology, config, layout.componentByStormId, layout.stormIdsByComponent, fields,
            new HashMap<>(), id, resources, pids, layout.stormId(task), port, layout.localStormIds, defaultResources(),
            userResources, executorData.get(), registered, isOpen, metrics);
    }

    private Map<String, Object> defaultResources() {
        return Map.of(WorkerTopologyContext.SHARED_EXECUTOR, sharedPool);
    }

    ComponentCommon common(String component) {
        return Utils.getComponentCommon(systemTopology, component);
    }

    LocalQueue queue(int from, int to) {
        return queues.computeIfAbsent(List.of(from, to), absent -> LocalQueue.empty());
    }

    void taskClosed() {
        if (unclosedTasks.decrementAndGet() == 0) {
            hooks.forEach(IWorkerHook::shutdown);
            sharedPool.shutdownNow();
            metrics.stop();
        }
    }
}
