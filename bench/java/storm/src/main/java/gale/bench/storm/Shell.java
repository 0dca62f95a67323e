package gale.bench.storm;

import java.util.List;
import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.ShellBolt;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.TupleImpl;
import org.apache.storm.tuple.Values;

/** Storm's own multilang bolt as a stage. */
final class Shell extends Stage {
    private static final long serialVersionUID = 1;

    private final ShellBolt bolt;
    private transient TopologyContext context;

    Shell(List<String> command) {
        super(Graph.KEY);
        bolt = new ShellBolt(command.toArray(String[]::new));
        bolt.changeChildCWD(false);
    }

    @Override
    public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector collector) {
        super.prepare(config, context, collector);
        this.context = context;
        bolt.prepare(config, context, new OutputCollector(collector) {
            @Override
            public void ack(Tuple input) {
                if (input.getSourceStreamId().equals(Filler.STREAM)) {
                    emit(Filler.STREAM, input, Filler.next());
                }
                super.ack(input);
            }
        });
    }

    /** The source ends only when all is acked, so the child has nothing left by then. */
    @Override
    void process(Tuple input) {
        bolt.execute(input);
    }

    /** The thread that reads the child has batches of its own, so filler goes through it, as an empty line. */
    @Override
    void fill(Tuple input) {
        bolt.execute(new TupleImpl(context, new Values(""), input.getSourceComponent(), input.getSourceTask(),
                Filler.STREAM, input.getMessageId()));
    }

    @Override
    void settle(Tuple input) {
        if (input.getSourceStreamId().equals(END)) {
            collector.ack(input);
        }
    }

    @Override
    public void cleanup() {
        bolt.cleanup();
    }
}
