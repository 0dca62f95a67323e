package gale.storm;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.serialization.SerializationFactory;

/** The bytes of values that go to another worker. The commonest types skip Kryo's lookups. It is for one thread. */
final class ValuesCodec {
    private static final int MAX_BYTES = 60 << 20;
    private static final int FIRST_BYTES = 4096;
    private static final int KEPT_BYTES = 1 << 20;

    private static final byte STRING = 0;
    private static final byte LONG = 1;
    private static final byte INTEGER = 2;
    private static final byte OTHER = 3;

    private final Map<String, Object> config;
    private final Output output = new Output(FIRST_BYTES, MAX_BYTES);
    private final Input input = new Input(FIRST_BYTES);
    private Kryo kryo;

    ValuesCodec(Map<String, Object> config) {
        this.config = config;
    }

    /** The result is good until the next call. */
    Output encode(List<Object> values) {
        if (output.getBuffer().length > KEPT_BYTES) {
            output.setBuffer(new byte[FIRST_BYTES], MAX_BYTES);
        }
        output.reset();
        output.writeVarInt(values.size(), true);
        for (Object value : values) {
            if (value instanceof String text) {
                output.writeByte(STRING);
                output.writeString(text);
            } else if (value instanceof Long number) {
                output.writeByte(LONG);
                output.writeVarLong(number, false);
            } else if (value instanceof Integer number) {
                output.writeByte(INTEGER);
                output.writeVarInt(number, false);
            } else {
                output.writeByte(OTHER);
                encodeOther(value);
            }
        }
        return output;
    }

    private void encodeOther(Object value) {
        try {
            kryo().writeClassAndObject(output, value);
        } catch (IllegalArgumentException unregistered) {
            throw new IllegalArgumentException("a " + value.getClass().getName() + " cannot go to another worker;"
                + " add its classes to " + Config.TOPOLOGY_KRYO_REGISTER + ", or set "
                + Config.TOPOLOGY_FALL_BACK_ON_JAVA_SERIALIZATION, unregistered);
        }
    }

    List<Object> decode(ByteBuffer source, int offset, int length) {
        byte[] bytes = input.getBuffer();
        if (bytes.length < length || bytes.length > KEPT_BYTES) {
            bytes = new byte[Math.max(length, FIRST_BYTES)];
        }
        source.get(offset, bytes, 0, length);
        input.setBuffer(bytes, 0, length);
        int count = input.readVarInt(true);
        List<Object> values = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            values.add(switch (input.readByte()) {
                case STRING -> input.readString();
                case LONG -> Long.valueOf(input.readVarLong(false));
                case INTEGER -> Integer.valueOf(input.readVarInt(false));
                default -> kryo().readClassAndObject(input);
            });
        }
        return values;
    }

    private Kryo kryo() {
        if (kryo == null) {
            kryo = SerializationFactory.getKryo(config);
        }
        return kryo;
    }
}
