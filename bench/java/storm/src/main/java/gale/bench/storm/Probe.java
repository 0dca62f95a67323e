package gale.bench.storm;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Submits the stream that faults are measured on, on Storm's defaults. Its files are described in probe.rs. */
public final class Probe {
    private static final long TICK_US = 5000;
    private static final Fields TICK = new Fields("tick");

    private Probe() {}

    public static void main(String[] args) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Ticks(args[0]));
        builder.setBolt("sink", new Sink(args[0]), 2).fieldsGrouping("source", TICK);
        Config config = new Config();
        config.setNumWorkers(2);
        StormSubmitter.submitTopology("probe", config, builder.createTopology());
    }

    private static long nowUs() {
        return ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    }

    private static void write(Path file, Object line, StandardOpenOption mode) {
        try {
            Files.writeString(file, line + "\n", StandardOpenOption.CREATE, mode);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static void announce(String folder, String task) {
        write(Path.of(folder, task + ".pid"), ProcessHandle.current().pid(), StandardOpenOption.TRUNCATE_EXISTING);
    }

    private static final class Ticks extends BaseRichSpout {
        private static final long serialVersionUID = 1;

        private final String folder;
        private transient SpoutOutputCollector collector;
        private transient long next;

        Ticks(String folder) {
            this.folder = folder;
        }

        @Override
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            this.collector = collector;
            next = nowUs() / TICK_US;
            announce(folder, "source");
        }

        @Override
        public void nextTuple() {
            if (next * TICK_US <= nowUs()) {
                collector.emit(new Values(next), next);
                next++;
            }
        }

        @Override
        public void ack(Object tick) {
            write(Path.of(folder, "acks"), tick + " " + nowUs(), StandardOpenOption.APPEND);
        }

        @Override
        public void fail(Object tick) {
            collector.emit(new Values(tick), tick);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(TICK);
        }
    }

    private static final class Sink extends BaseBasicBolt {
        private static final long serialVersionUID = 1;

        private final String folder;

        Sink(String folder) {
            this.folder = folder;
        }

        @Override
        public void prepare(Map<String, Object> config, TopologyContext context) {
            announce(folder, "sink-" + context.getThisTaskIndex());
        }

        @Override
        public void execute(Tuple input, BasicOutputCollector collector) {}

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
