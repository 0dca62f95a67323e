package gale.bench.storm;

import java.io.Serializable;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;

/** A bolt between the source and the sink. */
final class Transform extends Stage {
    private static final long serialVersionUID = 1;

    interface Step extends Serializable {
        void apply(Tuple input, OutputCollector out);
    }

    private final Step step;

    Transform(Fields output, Step step) {
        super(output);
        this.step = step;
    }

    @Override
    void process(Tuple input) {
        step.apply(input, collector);
    }
}
