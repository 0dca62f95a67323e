package gale.bench.storm;

import gale.bench.Job;
import gale.bench.Sink;
import java.io.Serializable;
import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;

/** The last bolt, which feeds a sink. */
final class Count extends Stage {
    private static final long serialVersionUID = 1;

    interface Step extends Serializable {
        void apply(Tuple input, Sink sink);
    }

    private final Job job;
    private final Step step;
    private transient Sink sink;

    Count(Job job, Step step) {
        super(new Fields());
        this.job = job;
        this.step = step;
    }

    @Override
    public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector collector) {
        super.prepare(config, context, collector);
        sink = new Sink(job, context.getThisTaskIndex());
    }

    @Override
    void process(Tuple input) {
        step.apply(input, sink);
    }

    @Override
    void finish() {
        sink.finish();
    }
}
