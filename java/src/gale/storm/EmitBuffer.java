package gale.storm;

import com.esotericsoftware.kryo.io.Output;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * One emit, where the engine can read it: a status, the target tasks and the roots, each in eight bytes, and then the
 * values for other workers. The engine writes the status.
 */
final class EmitBuffer {
    private static final int FIRST_BYTES = 4096;
    private static final int IS_TAPPED = 1;
    private static final int SHOULD_PAUSE = 2;

    private ByteBuffer bytes;
    private long address;
    private int length;

    EmitBuffer() {
        replace(FIRST_BYTES);
    }

    void clear() {
        length = Long.BYTES;
    }

    void add(long number) {
        reserve(Long.BYTES);
        bytes.putLong(length, number);
        length += Long.BYTES;
    }

    /** Ends the emit with its values, if any target needs them, and returns their length. */
    int finish(Output payload) {
        if (payload == null) {
            return 0;
        }
        reserve(payload.position());
        bytes.put(length, payload.getBuffer(), 0, payload.position());
        return payload.position();
    }

    long address() {
        return address;
    }

    /** Whether an operator wants to see the tuple that was sent. */
    boolean isTapped() {
        return (bytes.get(0) & IS_TAPPED) != 0;
    }

    /** Whether the task should return to the engine before it emits more. */
    boolean shouldPause() {
        return (bytes.get(0) & SHOULD_PAUSE) != 0;
    }

    private void reserve(int more) {
        if (length + more > bytes.capacity()) {
            ByteBuffer full = bytes;
            replace(Math.max(length + more, 2 * full.capacity()));
            bytes.put(0, full, 0, length);
        }
    }

    private void replace(int capacity) {
        bytes = ByteBuffer.allocateDirect(capacity).order(ByteOrder.LITTLE_ENDIAN);
        address = Port.addressOf(bytes);
    }
}
