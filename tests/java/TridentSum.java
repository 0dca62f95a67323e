package acme;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.builtin.Sum;
import org.apache.storm.trident.spout.ITridentSpout;
import org.apache.storm.trident.state.TransactionalValue;
import org.apache.storm.trident.state.map.IBackingMap;
import org.apache.storm.trident.state.map.TransactionalMap;
import org.apache.storm.trident.topology.TransactionAttempt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/**
 * Each batch has the next ten numbers, once for each of four keys. The file {@code sum-KEY} has the last txid and the
 * sum. The numbers follow from the stored batch before, not from the txid, so progress that is lost shows.
 */
public final class TridentSum {
    private TridentSum() {}

    public static void main(String[] arguments) throws Exception {
        String folder = arguments[0];
        TridentTopology topology = new TridentTopology();
        topology.newStream("numbers", new Source()).groupBy(new Fields("key")).name("sum")
            .persistentAggregate((config, metrics, index, count) -> TransactionalMap.build(new Sums(folder)),
                new Fields("number"), new Sum(), new Fields("total")).parallelismHint(4);
        Config config = new Config();
        config.setMaxSpoutPending(2);
        config.setMessageTimeoutSecs(10);
        config.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 20);
        config.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-XX:TieredStopAtLevel=1");
        StormSubmitter.submitTopology("sum", config, topology.build());
    }

    private record Source() implements ITridentSpout<Number> {
        @Override
        public BatchCoordinator<Number> getCoordinator(String id, Map<String, Object> config, TopologyContext context) {
            return new BatchCoordinator<>() {
                @Override
                public Number initializeTransaction(long txid, Number previous, Number replayed) {
                    return replayed != null ? replayed : previous == null ? (Number) 0L : (Number) (previous.longValue(
                        ) + 10);
                }

                @Override
                public boolean isReady(long txid) {
                    return true;
                }

                @Override
                public void success(long txid) {}

                @Override
                public void close() {}
            };
        }

        @Override
        public Emitter<Number> getEmitter(String id, Map<String, Object> config, TopologyContext context) {
            return new Emitter<>() {
                @Override
                public void emitBatch(TransactionAttempt attempt, Number first, TridentCollector out) {
                    for (int i = 0; i < 40; i++) {
                        out.emit(new Values(i % 4, first.longValue() + i / 4));
                    }
                }

                @Override
                public void success(TransactionAttempt attempt) {}

                @Override
                public void close() {}
            };
        }

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return null;
        }

        @Override
        public Fields getOutputFields() {
            return new Fields("key", "number");
        }
    }

    /** A worker that was frozen and replaced must not put an older sum back, so writes compare txids under a lock. */
    @SuppressWarnings("rawtypes")
    private record Sums(String folder) implements IBackingMap<TransactionalValue> {
        @Override
        public List<TransactionalValue> multiGet(List<List<Object>> keys) {
            List<TransactionalValue> values = new ArrayList<>();
            keys.forEach(key -> values.add(exchange(key, null)));
            return values;
        }

        @Override
        public void multiPut(List<List<Object>> keys, List<TransactionalValue> values) {
            for (int i = 0; i < keys.size(); i++) {
                exchange(keys.get(i), values.get(i));
            }
        }

        private TransactionalValue exchange(List<Object> key, TransactionalValue next) {
            try (FileChannel file = FileChannel.open(Path.of(folder, "sum-" + key.get(0)),
                StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                file.lock();
                ByteBuffer stored = ByteBuffer.allocate(16);
                file.read(stored, 0);
                if (next != null && next.getTxid() > stored.getLong(0)) {
                    long sum = ((Number) next.getVal()).longValue();
                    file.write(ByteBuffer.allocate(16).putLong(next.getTxid()).putLong(sum).flip(), 0);
                }
                return stored.getLong(0) == 0 ? null : new TransactionalValue<>(stored.getLong(0), stored.getLong(8));
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }
    }
}
