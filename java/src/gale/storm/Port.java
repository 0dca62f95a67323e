package gale.storm;

import java.lang.ref.Cleaner;
import java.nio.ByteBuffer;
import java.util.Map;

/** One task's calls into the engine. The natives are in {@code crates/gale-java/src/natives.rs}. */
final class Port {
    static final int ACK = 0;
    static final int FAIL = 1;
    static final int RESET_TIMEOUT = 2;
    /** Stands for a missing root, input, message id or duration. */
    static final int NONE = -1;

    private static final Cleaner CLEANER = Cleaner.create();

    private final long address;

    Port(long address) {
        this.address = address;
        // A user's thread may outlive the task, so the engine's side lives for as long as this object does.
        CLEANER.register(this, () -> release(address));
    }

    /** Sends the tuple in an {@link EmitBuffer}, and returns the XOR of its copies' edges. */
    long emitFromBolt(long buffer, int stream, int targets, int roots, int payloadBytes) {
        return emitFromBolt(address, buffer, stream, targets, roots, payloadBytes);
    }

    /** The same for a spout, on its own thread. The engine names the tuple's tree by {@code id}. */
    void emitFromSpout(long buffer, int stream, int targets, int id, int payloadBytes) {
        emitFromSpout(address, buffer, stream, targets, id, payloadBytes);
    }

    /** The task whose turn it is, of the stream's reader at this position. */
    int shuffle(int stream, int reader) {
        return shuffle(address, stream, reader);
    }

    /** Reports on one tree, and counts the tuple under {@code input}. */
    void settle(int verdict, int input, long root, long edges, long nanos) {
        settle(address, verdict, input, root, edges, nanos);
    }

    /** Makes one of the rare calls, which {@code requests.rs} lists. */
    Object request(String kind, Map<String, ?> arguments) {
        return Json.read(request(address, Json.write(Map.of(kind, arguments))));
    }

    static native long addressOf(ByteBuffer direct);

    private static native void release(long port);

    private native long emitFromBolt(long port, long buffer, int stream, int targets, int roots, int payloadBytes);

    private native void emitFromSpout(long port, long buffer, int stream, int targets, int id, int payloadBytes);

    private native int shuffle(long port, int stream, int reader);

    private native void settle(long port, int verdict, int input, long root, long edges, long nanos);

    private native byte[] request(long port, byte[] json);
}
