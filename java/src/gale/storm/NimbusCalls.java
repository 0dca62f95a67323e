package gale.storm;

import org.apache.storm.generated.Nimbus;
import org.apache.storm.thrift.TApplicationException;
import org.apache.storm.thrift.TBase;
import org.apache.storm.thrift.TDeserializer;
import org.apache.storm.thrift.TException;
import org.apache.storm.thrift.TSerializer;

/** Storm's Nimbus client, whose calls the {@code gale} command answers in this process. Any thread may use it. */
public class NimbusCalls extends Nimbus.Client {
    private final boolean isLocal;
    private final ThreadLocal<byte[]> result = new ThreadLocal<>();

    /** The calls are about this process's own topologies if {@code isLocal}, and else about the cluster. */
    public NimbusCalls(boolean isLocal) {
        super(null);
        this.isLocal = isLocal;
    }

    @Override
    protected void sendBase(String method, TBase<?, ?> arguments) throws TException {
        try {
            result.set(answer(isLocal, Json.write(method), new TSerializer().serialize(arguments)));
        } catch (IllegalStateException refusal) {
            throw new TApplicationException(refusal.getMessage());
        }
    }

    @Override
    protected void receiveBase(TBase<?, ?> reply, String method) throws TException {
        new TDeserializer().deserialize(reply, result.get());
        result.remove();
    }

    /** Removes the temporary files, as the process ends. */
    static native void cleanUp();

    private static native byte[] answer(boolean isLocal, byte[] method, byte[] arguments);
}
