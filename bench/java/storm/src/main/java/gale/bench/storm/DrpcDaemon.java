package gale.bench.storm;

import java.util.Map;
import org.apache.storm.daemon.drpc.DRPC;
import org.apache.storm.daemon.drpc.DRPCThrift;
import org.apache.storm.generated.DistributedRPC;
import org.apache.storm.generated.DistributedRPCInvocations;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.security.auth.ThriftConnectionType;
import org.apache.storm.security.auth.ThriftServer;
import org.apache.storm.utils.Utils;

/** Storm's DRPC service on its two Thrift ports. The class that normally starts them is not in Maven Central. */
public final class DrpcDaemon {
    private DrpcDaemon() {}

    public static void main(String[] args) {
        Map<String, Object> config = Utils.readStormConfig();
        DRPCThrift service = new DRPCThrift(new DRPC(new StormMetricsRegistry(), config));
        ThriftServer topologies = new ThriftServer(
                config, new DistributedRPCInvocations.Processor<>(service), ThriftConnectionType.DRPC_INVOCATIONS);
        new Thread(topologies::serve).start();
        new ThriftServer(config, new DistributedRPC.Processor<>(service), ThriftConnectionType.DRPC).serve();
    }
}
