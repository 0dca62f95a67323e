package gale.storm;

import java.util.HashMap;
import org.apache.storm.security.auth.ThriftClient;
import org.apache.storm.security.auth.ThriftConnectionType;

/**
 * The methods of {@code NimbusClient} that had other return types in Storm 1.x.
 * It is empty here. The build replaces it with the class in {@code storm1/}.
 */
public class Storm1NimbusClient extends ThriftClient {
    protected Storm1NimbusClient() {
        super(new HashMap<>(), ThriftConnectionType.LOCAL_FAKE, "localhost", 1, null, null);
    }
}
