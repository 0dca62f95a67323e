package gale.bench.storm;

import gale.bench.Reports;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.kafka.bolt.KafkaBolt;
import org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper;
import org.apache.storm.kafka.spout.KafkaSpout;
import org.apache.storm.kafka.spout.KafkaSpoutConfig;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Copies a topic at least once, as bytes: {@code BROKERS TOPIC RECORDS REPORT}. */
public final class KafkaCopy {
    private static final int MAX_PENDING = 16384;
    private static final int POLL_RECORDS = 4096;
    private static final int PRODUCER_BATCH_BYTES = 256 << 10;
    private static final int LINGER_MS = 10;
    private static final int COMMIT_MS = 1000;
    /** The bolt acks from the producer's thread, whose last batch of acks is never flushed. */
    private static final int UNMEASURED_TAIL = 1000;
    /** So that this tail is not replayed while the copy is checked. */
    private static final int MESSAGE_TIMEOUT_SECS = 900;

    private KafkaCopy() {}

    public static void main(String[] args) throws Exception {
        String brokers = args[0];
        String topic = args[1];
        long records = Long.parseLong(args[2]);
        TopologyBuilder topology = new TopologyBuilder();
        topology.setSpout("read", new TimedSpout(source(brokers, topic, records), records, args[3]));
        topology.setBolt("write", sink(brokers, topic)).shuffleGrouping("read");
        Config config = Tuning.flatOut(MAX_PENDING);
        config.setMessageTimeoutSecs(MESSAGE_TIMEOUT_SECS);
        config.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Xms2g -Xmx2g");
        StormSubmitter.submitTopology(topic, config, topology.createTopology());
    }

    private static KafkaSpoutConfig<byte[], byte[]> source(String brokers, String group, long records) {
        return new KafkaSpoutConfig.Builder<byte[], byte[]>(brokers, "input_" + records)
                .setProp("group.id", group)
                .setProp("key.deserializer", ByteArrayDeserializer.class)
                .setProp("value.deserializer", ByteArrayDeserializer.class)
                .setProp("max.poll.records", POLL_RECORDS)
                .setProcessingGuarantee(KafkaSpoutConfig.ProcessingGuarantee.AT_LEAST_ONCE)
                .setOffsetCommitPeriodMs(COMMIT_MS)
                .setRecordTranslator(record -> new Values(record.key(), record.value()), new Fields("key", "value"))
                .build();
    }

    private static KafkaBolt<byte[], byte[]> sink(String brokers, String topic) {
        Properties properties = new Properties();
        properties.put("bootstrap.servers", brokers);
        properties.put("key.serializer", ByteArraySerializer.class.getName());
        properties.put("value.serializer", ByteArraySerializer.class.getName());
        properties.put("enable.idempotence", true);
        properties.put("batch.size", PRODUCER_BATCH_BYTES);
        properties.put("linger.ms", LINGER_MS);
        return new KafkaBolt<byte[], byte[]>()
                .withProducerProperties(properties)
                .withTopicSelector(topic)
                .withTupleToKafkaMapper(new FieldNameBasedTupleToKafkaMapper<>("key", "value"));
    }

    record Pass(long records, double secs, double cpuSecs) {}

    /** Reports what the worker took for the second half of the records. The first half warms its JVM up. */
    private static final class TimedSpout extends KafkaSpout<byte[], byte[]> {
        private static final long serialVersionUID = 1;
        private final long first;
        private final long last;
        private final String report;
        private long acked;
        private long beganNanos;
        private long beganCpuNanos;

        TimedSpout(KafkaSpoutConfig<byte[], byte[]> config, long records, String report) {
            super(config);
            this.first = records / 2;
            this.last = records - UNMEASURED_TAIL;
            this.report = report;
        }

        @Override
        public void ack(Object id) {
            super.ack(id);
            acked++;
            if (acked == first) {
                beganNanos = System.nanoTime();
                beganCpuNanos = cpuNanos();
            } else if (acked == last) {
                double secs = (System.nanoTime() - beganNanos) / 1e9;
                Reports.write(Path.of(report), new Pass(last - first, secs, (cpuNanos() - beganCpuNanos) / 1e9));
            }
        }

        private static long cpuNanos() {
            return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
        }
    }
}
