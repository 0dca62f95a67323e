package gale.storm;

import java.util.Map;
import org.apache.storm.ILocalCluster;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.generated.SubmitOptions;
import org.apache.storm.thrift.TException;

/**
 * The methods of {@code LocalCluster} that had other return types in Storm 1.x.
 * A JVM tells those apart from the later ones, but javac does not, so this is compiled by itself.
 */
public class Storm1LocalCluster extends NimbusCalls {
    protected Storm1LocalCluster() {
        super(true);
    }

    public void submitTopology(String name, Map<String, Object> conf, StormTopology topology) throws TException {
        ((ILocalCluster) this).submitTopology(name, conf, topology);
    }

    public void submitTopologyWithOpts(String name, Map<String, Object> conf, StormTopology topology,
        SubmitOptions options)
        throws TException {
        ((ILocalCluster) this).submitTopologyWithOpts(name, conf, topology, options);
    }
}
