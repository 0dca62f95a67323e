package gale.bench;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/** Reads a file of UTF-8 records, each behind a big-endian 32-bit length, round and round. */
final class Records {
    private static final int BUFFER_BYTES = 64 * 1024;

    private final FileChannel file;
    private ByteBuffer buffer = ByteBuffer.allocate(BUFFER_BYTES).flip();

    Records(String path) {
        try {
            file = FileChannel.open(Path.of(path));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    String read() {
        require(Integer.BYTES);
        int length = buffer.getInt();
        require(length);
        int start = buffer.position();
        buffer.position(start + length);
        return new String(buffer.array(), start, length, StandardCharsets.UTF_8);
    }

    private void require(int bytes) {
        if (buffer.remaining() >= bytes) {
            return;
        }
        buffer = bytes > buffer.capacity() ? ByteBuffer.allocate(2 * bytes).put(buffer) : buffer.compact();
        try {
            while (buffer.position() < bytes) {
                if (file.read(buffer) < 0) {
                    file.position(0);
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        buffer.flip();
    }
}
