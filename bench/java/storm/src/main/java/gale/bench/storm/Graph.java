package gale.bench.storm;

import gale.bench.Job;
import gale.bench.Order;
import gale.bench.Work;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** Each workload as a chain of Storm components. */
final class Graph {
    static final Fields KEY = new Fields("key");

    private static final Fields ORDER =
            new Fields("key", "id", "quantity", "price", "express", "product", "channel", "note", "address");

    private final TopologyBuilder builder = new TopologyBuilder();
    private final Job job;
    private String last = "source";

    private Graph(Job job) {
        this.job = job;
        builder.setSpout(last, new RecordSpout(job), job.inputs().size());
    }

    static StormTopology of(Job job) {
        Graph graph = new Graph(job);
        Count countKeys = new Count(job, (input, sink) -> sink.add(input.getString(0), 1));
        Graph whole = switch (job.shape()) {
            case WORDS -> graph.shuffled("split", splitter(job)).keyed(countKeys);
            case ADS -> graph.shuffled("filter", new Transform(KEY, Graph::filterViews)).keyed(countKeys);
            case KEYS -> graph.keyed(countKeys);
            case ORDERS -> graph
                    .shuffled("parse", new Transform(ORDER, Graph::parseOrder))
                    .keyed(new Count(job, (input, sink) -> sink.add(input.getString(0), order(input).amount())));
            case PASS_THROUGH -> graph
                    .shuffled("first", new Transform(KEY, Graph::relay))
                    .shuffled("second", new Transform(KEY, Graph::relay))
                    .shuffled("count", new Count(job, (input, sink) ->
                            sink.add(Work.PAYLOAD_KEY, Work.payloadAmount(input.getString(0)))));
        };
        return whole.builder.createTopology();
    }

    private Graph shuffled(String name, Stage stage) {
        append(name, stage).shuffleGrouping(last);
        last = name;
        return this;
    }

    private Graph keyed(Count count) {
        append("count", count).fieldsGrouping(last, KEY);
        return this;
    }

    private BoltDeclarer append(String name, Stage stage) {
        return builder.setBolt(name, stage, job.width())
                .allGrouping(last, Stage.END)
                .fieldsGrouping(last, Filler.STREAM, Filler.FIELDS);
    }

    private static Stage splitter(Job job) {
        return job.splitCommand() == null ? new Transform(KEY, Graph::split) : new Shell(job.splitCommand());
    }

    private static void split(Tuple input, OutputCollector out) {
        Work.words(input.getString(0), word -> out.emit(input, new Values(word)));
    }

    private static void filterViews(Tuple input, OutputCollector out) {
        Work.viewedCampaign(input.getString(0), campaign -> out.emit(input, new Values(campaign)));
    }

    private static void relay(Tuple input, OutputCollector out) {
        out.emit(input, input.getValues());
    }

    private static void parseOrder(Tuple input, OutputCollector out) {
        Order order = Order.parse(input.getString(0));
        out.emit(input, new Values(order.customer(), order.id(), order.quantity(), order.price(),
                order.express(), order.product(), order.channel(), order.note(), order.address()));
    }

    private static Order order(Tuple input) {
        return new Order(input.getString(0), input.getLong(1), input.getLong(2), input.getDouble(3),
                input.getBoolean(4), input.getString(5), input.getString(6), input.getString(7),
                (Order.Address) input.getValue(8));
    }
}
