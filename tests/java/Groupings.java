package acme;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListSet;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.generated.GlobalStreamId;
import org.apache.storm.grouping.CustomStreamGrouping;
import org.apache.storm.task.WorkerTopologyContext;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.TupleUtils;

/** Prints which of the numbers 0 to 5 each task gets, by Storm's task ids, and how their trees end. */
public final class Groupings {
    private static final Map<String, Set<Object>> SEEN = new ConcurrentHashMap<>();
    private static final Set<String> OUTCOMES = new ConcurrentSkipListSet<>();
    private static Tuple firstOfPair;

    private Groupings() {}

    static final class ByHash implements CustomStreamGrouping {
        private List<Integer> targets;

        @Override
        public void prepare(WorkerTopologyContext context, GlobalStreamId stream, List<Integer> targetTasks) {
            targets = targetTasks;
        }

        @Override
        public List<Integer> chooseTasks(int task, List<Object> values) {
            return List.of(targets.get(Math.floorMod(values.get(0).hashCode(), targets.size())));
        }
    }

    public static void main(String[] arguments) throws Exception {
        Parts.Bolt note = new Parts.Bolt((self, input) -> {
            see(self, input.getValue(0));
            self.out.ack(input);
        });
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Source());
        builder.setBolt("all", note, 2).allGrouping("source");
        builder.setBolt("custom", note, 2).customGrouping("source", new ByHash());
        builder.setBolt("direct", note, 2).directGrouping("pairs", "direct");
        builder.setBolt("fields", note, 1).setNumTasks(2).fieldsGrouping("source", new Fields("value"));
        builder.setBolt("global", note, 2).globalGrouping("source");
        builder.setBolt("judge", new Parts.Bolt(Groupings::judge), 2).shuffleGrouping("pairs");
        builder.setBolt("pairs", new Parts.Bolt(Groupings::pair)).shuffleGrouping("source");
        builder.setBolt("ticks", new Parts.Bolt((self, input) ->
            see(self, TupleUtils.isTick(input) + " " + input.getValues())))
            .addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 1);
        try (LocalCluster cluster = new LocalCluster()) {
            cluster.submitTopology("groupings", new Config(), builder.createTopology());
            Parts.await(() -> OUTCOMES.size() == 6 && SEEN.containsKey("ticks 16"));
        }
        new TreeMap<>(SEEN).forEach((task, values) -> System.out.println(task + " " + new TreeSet<>(values)));
        System.out.println(OUTCOMES);
    }

    private static void see(Parts.Bolt self, Object value) {
        String task = self.context.getThisComponentId() + " " + self.context.getThisTaskId();
        SEEN.computeIfAbsent(task, absent -> ConcurrentHashMap.newKeySet()).add(value);
    }

    /** A thread cannot be serialised, so it shows that values pass by reference. */
    private static void pair(Parts.Bolt self, Tuple input) {
        if (input.getInteger(0) % 2 == 0) {
            firstOfPair = input;
            return;
        }
        self.out.emitDirect(self.context.getComponentTasks("direct").get(1), "direct", input, input.getValues());
        List<Integer> targets =
            self.out.emit(List.of(firstOfPair, input), new Values(new Thread(input.getValue(0) + "")));
        see(self, self.context.getComponentTasks("judge").containsAll(targets) + " " + targets.size());
        self.out.ack(firstOfPair);
        self.out.ack(input);
    }

    private static void judge(Parts.Bolt self, Tuple input) {
        if (((Thread) input.getValue(0)).getName().equals("3")) {
            self.out.fail(input);
        } else {
            self.out.ack(input);
        }
    }

    /** It emits from a thread of its own. */
    private static final class Source extends Parts.Spout {
        @Override
        public void activate() {
            new Thread(() -> List.of(0, 1, 2, 3, 4, 5).forEach(number -> out.emit(new Values(number), number))).start();
        }

        @Override
        public void nextTuple() {}

        @Override
        public void ack(Object id) {
            OUTCOMES.add(id + " acked");
        }

        @Override
        public void fail(Object id) {
            OUTCOMES.add(id + " failed");
        }
    }
}
