import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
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

/** Counts words. */
public final class WordCount {
    private WordCount() {}

    public static void main(String[] arguments) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("lines", new Lines());
        builder.setBolt("split", new Split(), 2).shuffleGrouping("lines");
        builder.setBolt("count", new Count(), 2).fieldsGrouping("split", new Fields("word"));
        StormSubmitter.submitTopology("java-word-count", new Config(), builder.createTopology());
    }

    /** Each line is its own message id, so one that fails can be sent again. */
    static final class Lines extends BaseRichSpout {
        private final Queue<Object> unsent = new ArrayDeque<>(List.of("the wind rose", "the wind fell"));
        private transient SpoutOutputCollector out;

        @Override
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            out = collector;
        }

        @Override
        public void nextTuple() {
            Object line = unsent.poll();
            if (line != null) {
                out.emit(new Values(line), line);
            }
        }

        @Override
        public void fail(Object line) {
            unsent.add(line);
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("line"));
        }
    }

    static final class Split extends BaseBasicBolt {
        @Override
        public void execute(Tuple input, BasicOutputCollector out) {
            for (String word : input.getStringByField("line").split("\\s+")) {
                out.emit(new Values(word));
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("word"));
        }
    }

    /** Each task has its own map, and each word always goes to the same task. */
    static final class Count extends BaseBasicBolt {
        private final Map<String, Long> counts = new HashMap<>();

        @Override
        public void execute(Tuple input, BasicOutputCollector out) {
            String word = input.getStringByField("word");
            System.out.println(word + "\t" + counts.merge(word, 1L, Long::sum));
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {}
    }
}
