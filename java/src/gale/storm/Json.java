package gale.storm;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.storm.shade.net.minidev.json.JSONValue;
import org.apache.storm.shade.net.minidev.json.parser.ParseException;

/** JSON as Storm reads and writes it, so that numbers in settings have the types that components expect. */
final class Json {
    private Json() {}

    static byte[] write(Object value) {
        return JSONValue.toJSONString(value).getBytes(StandardCharsets.UTF_8);
    }

    static Object read(byte[] json) {
        try {
            return JSONValue.parseWithException(new String(json, StandardCharsets.UTF_8));
        } catch (ParseException malformed) {
            throw new IllegalArgumentException(malformed);
        }
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> map(Object value) {
        return (Map<String, Object>) value;
    }

    @SuppressWarnings("unchecked")
    static <T> List<T> list(Object value) {
        return value == null ? List.of() : (List<T>) value;
    }
}
