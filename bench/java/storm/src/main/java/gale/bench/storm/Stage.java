package gale.bench.storm;

import java.util.Map;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/**
 * A bolt that learns when its input has ended.
 *
 * <p>Storm has no end of input, so each task sends one tuple on {@link #END} to every task of the
 * next stage, behind its data.
 */
abstract class Stage extends BaseRichBolt {
    static final String END = "end";

    private static final long serialVersionUID = 1;

    private final Fields output;
    private int openInputs;
    transient OutputCollector collector;

    Stage(Fields output) {
        this.output = output;
    }

    abstract void process(Tuple input);

    void fill(Tuple input) {
        collector.emit(Filler.STREAM, input, Filler.next());
    }

    void settle(Tuple input) {
        collector.ack(input);
    }

    void finish() {
        collector.emit(END, new Values());
    }

    @Override
    public void prepare(Map<String, Object> config, TopologyContext context, OutputCollector collector) {
        this.collector = collector;
        for (var input : context.getThisSources().keySet()) {
            if (input.get_streamId().equals(END)) {
                openInputs += context.getComponentTasks(input.get_componentId()).size();
            }
        }
    }

    @Override
    public final void execute(Tuple input) {
        String stream = input.getSourceStreamId();
        if (stream.equals(Utils.DEFAULT_STREAM_ID)) {
            process(input);
        } else if (stream.equals(Filler.STREAM)) {
            fill(input);
        } else if (--openInputs == 0) {
            finish();
        }
        settle(input);
    }

    @Override
    public final void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(output);
        declarer.declareStream(END, new Fields());
        declarer.declareStream(Filler.STREAM, Filler.FIELDS);
    }
}
