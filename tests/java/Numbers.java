package acme;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/**
 * A numbered stream that keeps the files of {@code tally.rs} in a folder. A file {@code throw} there crashes the sink.
 */
public final class Numbers {
    private static final Map<String, FileChannel> FILES = new ConcurrentHashMap<>();

    private Numbers() {}

    /** Only Kryo can carry it to another worker. */
    public static final class Parcel {
        long number;
    }

    public static void main(String[] arguments) throws Exception {
        String folder = arguments[0];
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("numbers", new Source(folder));
        builder.setBolt("relay", new Parts.Bolt(Numbers::relay), 3).fieldsGrouping("numbers", new Fields("value"));
        builder.setBolt("sink", new Parts.Bolt((self, input) -> sink(folder, self, input)), 2)
            .setNumTasks(4).customGrouping("relay", new Groupings.ByHash());
        Config config = new Config();
        config.registerSerialization(Parcel.class);
        config.setMaxSpoutPending(200);
        config.setMessageTimeoutSecs(10);
        config.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-XX:TieredStopAtLevel=1");
        StormSubmitter.submitTopology("numbers", config, builder.createTopology());
    }

    private static void relay(Parts.Bolt self, Tuple input) {
        Parcel parcel = new Parcel();
        parcel.number = input.getLong(0);
        self.context.getSharedExecutor().execute(() -> {
            self.out.emit(input, new Values(parcel));
            self.out.ack(input);
        });
    }

    private static void sink(String folder, Parts.Bolt self, Tuple input) throws IOException {
        if (Files.deleteIfExists(Path.of(folder, "throw"))) {
            throw new ArithmeticException("the sink was told to throw");
        }
        long number = ((Parcel) input.getValue(0)).number;
        set(folder, "arrived", number, Math.min(get(folder, "arrived", number) + 1, 100));
        self.out.ack(input);
    }

    private static FileChannel file(String folder, String name) throws IOException {
        if (!FILES.containsKey(name)) {
            FILES.putIfAbsent(name, FileChannel.open(Path.of(folder, name),
                StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE));
        }
        return FILES.get(name);
    }

    private static int get(String folder, String name, long number) {
        try {
            ByteBuffer mark = ByteBuffer.allocate(1);
            file(folder, name).read(mark, number);
            return mark.get(0);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static void set(String folder, String name, long number, int mark) {
        try {
            file(folder, name).write(ByteBuffer.wrap(new byte[] {(byte) mark}), number);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static final class Source extends Parts.Spout {
        private final String folder;
        private final Queue<Long> replays = new ArrayDeque<>();
        private long next;
        private long dueNanos;

        Source(String folder) {
            this.folder = folder;
        }

        @Override
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            super.open(config, context, collector);
            for (dueNanos = System.nanoTime(); get(folder, "sent", next) != 0; next++) {
                if (get(folder, "acked", next) == 0) {
                    replays.add(next);
                }
            }
        }

        @Override
        public void nextTuple() {
            Long number = replays.poll();
            if (number == null && System.nanoTime() > dueNanos && !Files.exists(Path.of(folder, "stop"))) {
                dueNanos = System.nanoTime() + 1_000_000;
                number = next++;
                set(folder, "sent", number, 1);
            }
            if (number != null) {
                out.emit(new Values(number), number);
            }
        }

        @Override
        public void ack(Object id) {
            set(folder, "acked", (Long) id, get(folder, "arrived", (Long) id) > 0 ? 1 : 2);
        }

        @Override
        public void fail(Object id) {
            replays.add((Long) id);
        }
    }
}
