package org.apache.storm;

import gale.storm.Storm1LocalCluster;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.storm.cluster.IStormClusterState;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.generated.NotAliveException;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.SubmitOptions;
import org.apache.storm.generated.TopologyInitialStatus;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.DRPCClient;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** Takes the place of Storm's class of this name. Gale's engine runs the topologies in this JVM, each in one worker. */
@SuppressWarnings("try")
public class LocalCluster extends Storm1LocalCluster implements ILocalCluster {
    /** How long a topology may drain when its killer names no time. Storm's local cluster does not wait at all. */
    private static final int DRAIN_SECS = 1;

    private final Map<String, Object> daemonConf = new HashMap<>();
    private final Set<String> submitted = ConcurrentHashMap.newKeySet();
    private final CompletableFuture<Void> closed = new CompletableFuture<>();

    public LocalCluster() {
        // As in Storm, the JVM runs until the cluster is closed, even if `main` returns.
        new Thread(closed::join, "local-cluster").start();
    }

    /** Gale needs no ZooKeeper, but a spout may read its address from the settings. */
    public LocalCluster(String zookeeperHost, Long zookeeperPort) {
        this();
        daemonConf.put(Config.STORM_ZOOKEEPER_SERVERS, List.of(zookeeperHost));
        daemonConf.put(Config.STORM_ZOOKEEPER_PORT, zookeeperPort);
    }

    /**
     * Runs {@code action} with every submit and DRPC call kept in this JVM, and lets its topologies run on for a time.
     */
    public static <T> T withLocalModeOverride(Callable<T> action, long ttlSecs) throws Exception {
        try (LocalCluster cluster = new LocalCluster();
             LocalDRPC drpc = new LocalDRPC();
             NimbusClient.LocalOverride nimbus = new NimbusClient.LocalOverride(cluster);
             DRPCClient.LocalOverride calls = new DRPCClient.LocalOverride(drpc)) {
            T result = action.call();
            if (!cluster.getTopologySummaries().isEmpty()) {
                TimeUnit.SECONDS.sleep(ttlSecs);
            }
            return result;
        }
    }

    @Override
    public LocalTopology submitTopology(String name, Map<String, Object> conf, StormTopology topology)
        throws TException {
        return submitTopologyWithOpts(name, conf, topology, new SubmitOptions(TopologyInitialStatus.ACTIVE));
    }

    @Override
    public LocalTopology submitTopologyWithOpts(String name, Map<String, Object> conf, StormTopology topology,
        SubmitOptions options) throws TException {
        if (!Utils.isValidConf(conf)) {
            throw new IllegalArgumentException("the topology's settings cannot be written as JSON");
        }
        Map<String, Object> all = new HashMap<>(daemonConf);
        all.putAll(conf);
        submitTopologyWithOpts(name, "", JSONValue.toJSONString(all), topology, options);
        return new LocalTopology(name, topology);
    }

    @Override
    public void submitTopology(String name, String jar, String conf, StormTopology topology) throws TException {
        submitTopologyWithOpts(name, jar, conf, topology, new SubmitOptions(TopologyInitialStatus.ACTIVE));
    }

    @Override
    public void submitTopologyWithOpts(String name, String jar, String conf, StormTopology topology,
        SubmitOptions options)
        throws TException {
        super.submitTopologyWithOpts(name, jar, conf, topology, options);
        submitted.add(name);
    }

    @Override
    public void killTopology(String name) throws TException {
        KillOptions options = new KillOptions();
        options.set_wait_secs(DRAIN_SECS);
        killTopologyWithOpts(name, options);
    }

    @Override
    public void shutdown() {
        close();
    }

    @Override
    public void close() {
        submitted.forEach(this::killIfAlive);
        submitted.clear();
        closed.complete(null);
    }

    private void killIfAlive(String name) {
        try {
            killTopology(name);
        } catch (NotAliveException gone) {
            return;
        } catch (TException failure) {
            throw new IllegalStateException(failure);
        }
    }

    @Override
    public IStormClusterState getClusterState() {
        throw new UnsupportedOperationException("Gale's LocalCluster keeps no state in ZooKeeper");
    }

    @Override
    public void advanceClusterTime(int secs) {
        advanceClusterTime(secs, 1);
    }

    @Override
    public void advanceClusterTime(int secs, int steps) {
        throw new UnsupportedOperationException("Gale's LocalCluster has no simulated time");
    }

    @Override
    public String getTrackedId() {
        return null;
    }

    /** A topology that is killed when this is closed. */
    @SuppressWarnings("serial")
    public class LocalTopology extends StormTopology implements ILocalTopology {
        private final String name;

        public LocalTopology(String name, StormTopology topology) {
            super(topology);
            this.name = name;
        }

        @Override
        public void close() {
            killIfAlive(name);
        }
    }

    /** A local topology always has one worker, so the numbers of supervisors and ports change nothing. */
    public static class Builder {
        private final LocalCluster cluster = new LocalCluster();

        public Builder withSupervisors(int supervisors) {
            return this;
        }

        public Builder withPortsPerSupervisor(int ports) {
            return this;
        }

        public Builder withDaemonConf(Map<String, Object> conf) {
            cluster.daemonConf.putAll(conf == null ? Map.of() : conf);
            return this;
        }

        public Builder withDaemonConf(String key, Object value) {
            cluster.daemonConf.put(key, value);
            return this;
        }

        public LocalCluster build() {
            return cluster;
        }
    }
}
