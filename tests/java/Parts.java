package acme;

import java.io.Serializable;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;

/** What the test programs share. */
final class Parts {
    private Parts() {}

    static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(10);
        }
    }

    interface Step extends Serializable {
        void execute(Bolt self, Tuple input) throws Exception;
    }

    /** A bolt with one field on each of the streams {@code default} and {@code direct}. */
    static class Bolt extends BaseRichBolt {
        transient OutputCollector out;
        transient TopologyContext context;
        private final Step step;

        Bolt(Step step) {
            this.step = step;
        }

        @Override
        public void prepare(Map<String, Object> config, TopologyContext given, OutputCollector collector) {
            context = given;
            out = collector;
        }

        @Override
        public void execute(Tuple input) {
            try {
                step.execute(this, input);
            } catch (RuntimeException thrown) {
                throw thrown;
            } catch (Exception thrown) {
                throw new IllegalStateException(thrown);
            }
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
            declarer.declareStream("direct", true, new Fields("value"));
        }
    }

    /** A spout with one field. */
    abstract static class Spout extends BaseRichSpout {
        transient SpoutOutputCollector out;

        @Override
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            out = collector;
        }

        @Override
        public void declareOutputFields(OutputFieldsDeclarer declarer) {
            declarer.declare(new Fields("value"));
        }
    }
}
