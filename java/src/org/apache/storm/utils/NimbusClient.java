package org.apache.storm.utils;

import gale.storm.NimbusCalls;
import gale.storm.Storm1NimbusClient;
import java.util.Map;
import org.apache.storm.generated.Nimbus;
import org.apache.storm.thrift.transport.TTransportException;

/**
 * Takes the place of Storm's class of this name. Every client reaches the cluster that the {@code gale} command was
 * given, with that command's credentials, so an address in the program cannot lead to an old Storm cluster.
 */
public class NimbusClient extends Storm1NimbusClient {
    private static volatile Nimbus.Iface override;

    public final boolean isLocal = isLocalOverride();
    private final Nimbus.Iface client = isLocal ? override : new NimbusCalls(false);

    private NimbusClient() {}

    public NimbusClient(Map<String, Object> conf, String host) throws TTransportException {}

    public NimbusClient(Map<String, Object> conf, String host, int port) throws TTransportException {}

    public NimbusClient(Map<String, Object> conf, String host, int port, Integer timeout) throws TTransportException {}

    public NimbusClient(Map<String, Object> conf, String host, Integer port, Integer timeout, String asUser)
        throws TTransportException {}

    public NimbusClient(Map<String, Object> conf, String host, Integer port, Integer timeout, String asUser,
        boolean useTls)
        throws TTransportException {}

    public static NimbusClient getConfiguredClient(Map<String, Object> conf) {
        return new NimbusClient();
    }

    public static NimbusClient getConfiguredClient(Map<String, Object> conf, Integer timeout) {
        return new NimbusClient();
    }

    public static NimbusClient getConfiguredClientAs(Map<String, Object> conf, String asUser) {
        return new NimbusClient();
    }

    public static NimbusClient getConfiguredClientAs(Map<String, Object> conf, String asUser, Integer timeout) {
        return new NimbusClient();
    }

    public static void withConfiguredClient(WithNimbus action) throws Exception {
        action.run(new NimbusClient().getClient());
    }

    public static void withConfiguredClient(WithNimbus action, Map<String, Object> conf) throws Exception {
        withConfiguredClient(action);
    }

    public static boolean isLocalOverride() {
        return override != null;
    }

    public Nimbus.Iface getClient() {
        return client;
    }

    public interface WithNimbus {
        void run(Nimbus.Iface client) throws Exception;
    }

    public static class Builder {
        public static Builder withConf(Map<String, Object> conf) {
            return new Builder();
        }

        public Builder asUser(String asUser) {
            return this;
        }

        public Builder withTimeout(Integer timeout) {
            return this;
        }

        public Builder forDaemon() {
            return this;
        }

        public NimbusClient buildWithNimbusHostPort(String host, Integer port) throws TTransportException {
            return build();
        }

        public NimbusClient build() {
            return new NimbusClient();
        }
    }

    /** Sends all clients' calls to {@code client}, until it is closed. */
    public static final class LocalOverride implements AutoCloseable {
        public LocalOverride(Nimbus.Iface client) {
            override = client;
        }

        @Override
        public void close() {
            override = null;
        }
    }
}
