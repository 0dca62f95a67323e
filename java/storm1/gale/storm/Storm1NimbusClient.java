package gale.storm;

import java.util.HashMap;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.security.auth.ThriftClient;
import org.apache.storm.security.auth.ThriftConnectionType;
import org.apache.storm.utils.NimbusClient;

/**
 * The methods of {@code NimbusClient} that had other return types in Storm 1.x.
 * A JVM tells those apart from the later ones, but javac does not, so this is compiled by itself.
 */
public class Storm1NimbusClient extends ThriftClient {
    protected Storm1NimbusClient() {
        super(new HashMap<>(), ThriftConnectionType.LOCAL_FAKE, "localhost", 1, null, null);
    }

    public Nimbus.Client getClient() {
        return new NimbusCalls(NimbusClient.isLocalOverride());
    }
}
