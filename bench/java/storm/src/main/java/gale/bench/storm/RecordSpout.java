package gale.bench.storm;

import gale.bench.Job;
import gale.bench.Source;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Emits a source's records. */
final class RecordSpout extends BaseRichSpout {
    private static final long serialVersionUID = 1;

    private final Job job;
    private transient Source source;
    private transient SpoutOutputCollector collector;

    RecordSpout(Job job) {
        this.job = job;
    }

    @Override
    public void open(Map<String, Object> config, TopologyContext context, SpoutOutputCollector collector) {
        this.collector = collector;
        source = new Source(job, context.getThisTaskIndex());
    }

    @Override
    public void nextTuple() {
        if (source.exhausted()) {
            collector.emit(Filler.STREAM, Filler.next(), job.acking() ? Filler.STREAM : null);
            LockSupport.parkNanos(Filler.GAP_NS);
        }
        if (source.ended()) {
            return;
        }
        String record = source.poll();
        if (record != null) {
            collector.emit(new Values(record), job.acking() ? source.lastId() : null);
        } else if (source.ended()) {
            collector.emit(Stage.END, new Values());
        }
    }

    @Override
    public void ack(Object id) {
        if (id instanceof Long record) {
            source.ack(record);
        }
    }

    @Override
    public void fail(Object id) {
        if (id instanceof Long) {
            source.fail();
        }
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(Graph.KEY);
        declarer.declareStream(Stage.END, new Fields());
        declarer.declareStream(Filler.STREAM, Filler.FIELDS);
    }
}
