package acme;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.hooks.BaseTaskHook;
import org.apache.storm.hooks.BaseWorkerHook;
import org.apache.storm.hooks.info.SpoutAckInfo;
import org.apache.storm.metric.api.IMetricsConsumer;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.streams.Pair;
import org.apache.storm.streams.StreamBuilder;
import org.apache.storm.streams.operations.mappers.ValueMapper;
import org.apache.storm.streams.windowing.TumblingWindows;
import org.apache.storm.task.IErrorReporter;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseWindowedBolt.Count;
import org.apache.storm.tuple.Values;

/** Prints what Streams with windows and state, hooks and a metrics consumer make of the numbers 1 to 6. */
public final class Libraries implements IMetricsConsumer {
    private static final Set<String> SEEN = new ConcurrentSkipListSet<>();

    public static void main(String[] arguments) throws Exception {
        StreamBuilder streams = new StreamBuilder();
        streams.newStream(new Source(), new ValueMapper<Integer>(0)).window(TumblingWindows.of(Count.of(3)))
            .reduce(Integer::sum).peek(sum -> SEEN.add("window " + sum)).mapToPair(sum -> Pair.of("all", sum))
            .updateStateByKey(0, Integer::sum).toPairStream().forEach(total -> SEEN.add("state " + total.getSecond()));

        TopologyBuilder observed = new TopologyBuilder();
        observed.setSpout("source", new Source());
        observed.addWorkerHook(new Farewell());
        Config config = new Config();
        config.put(Config.TOPOLOGY_AUTO_TASK_HOOKS, List.of(Acks.class.getName()));
        config.registerMetricsConsumer(Libraries.class);
        try (LocalCluster cluster = new LocalCluster()) {
            cluster.submitTopology("streams", new Config(), streams.build());
            cluster.submitTopology("observed", config, observed.createTopology());
            Parts.await(() -> SEEN.size() == 6);
        }
        System.out.println(SEEN);
    }

    @Override
    public void prepare(Map<String, Object> config, Object argument, TopologyContext context, IErrorReporter errors) {}

    @Override
    public void handleDataPoints(TaskInfo task, Collection<DataPoint> points) {
        points.forEach(point -> SEEN.add("metric " + task.srcComponentId + " " + point.name + " " + point.value));
    }

    @Override
    public void cleanup() {}

    public static final class Acks extends BaseTaskHook {
        @Override
        public void spoutAck(SpoutAckInfo info) {
            SEEN.add("acked");
        }
    }

    private static final class Farewell extends BaseWorkerHook {
        @Override
        public void shutdown() {
            SEEN.add("shut down");
        }
    }

    private static final class Source extends Parts.Spout {
        private int last;

        @Override
        @SuppressWarnings("deprecation")
        public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
            super.open(config, context, collector);
            context.registerMetric("answer", () -> 42, 1);
        }

        @Override
        public void nextTuple() {
            if (last < 6) {
                last++;
                out.emit(new Values(last), last);
            }
        }
    }
}
