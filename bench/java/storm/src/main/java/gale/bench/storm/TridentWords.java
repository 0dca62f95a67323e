package gale.bench.storm;

import gale.bench.Commits;
import gale.bench.Job;
import gale.bench.Source;
import gale.bench.Work;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.storm.Config;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.task.IMetricsContext;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.trident.TridentTopology;
import org.apache.storm.trident.operation.BaseFunction;
import org.apache.storm.trident.operation.TridentCollector;
import org.apache.storm.trident.operation.builtin.Count;
import org.apache.storm.trident.spout.IBatchSpout;
import org.apache.storm.trident.state.State;
import org.apache.storm.trident.state.StateFactory;
import org.apache.storm.trident.testing.MemoryMapState;
import org.apache.storm.trident.tuple.TridentTuple;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;

/** Word count in Trident, into opaque state in memory. It runs in one worker, so its tasks share statics. */
final class TridentWords {
    /** The setting for the most lines that one task puts in a batch. */
    static final String BATCH_LINES = "bench.batch.lines";

    private static final List<MemoryMapState<Long>> STATES = new CopyOnWriteArrayList<>();
    private static final AtomicInteger ENDED = new AtomicInteger();
    private static Commits commits;

    private TridentWords() {}

    static StormTopology of(Job job) {
        TridentTopology topology = new TridentTopology();
        int tasks = job.inputs().size();
        topology.newStream("lines-" + job.reports().hashCode(), new Lines(job))
                .each(new Fields("line"), new Split(), new Fields("word"))
                .parallelismHint(tasks)
                .groupBy(new Fields("word"))
                .persistentAggregate(new Counts(), new Count(), new Fields("count"))
                .parallelismHint(tasks);
        return topology.build();
    }

    private static synchronized Commits commits(Job job) {
        if (commits == null) {
            commits = new Commits(job);
        }
        return commits;
    }

    private static Map<String, Long> counts() {
        Map<String, Long> counts = new HashMap<>();
        for (MemoryMapState<Long> state : STATES) {
            state.getTuples().forEachRemaining(pair -> counts.put((String) pair.get(0), (Long) pair.get(1)));
        }
        return counts;
    }

    private static final class Counts implements StateFactory {
        private static final long serialVersionUID = 1;

        @Override
        public State makeState(Map<String, Object> config, IMetricsContext metrics, int index, int partitions) {
            MemoryMapState<Long> state = new MemoryMapState<>("counts-" + index);
            STATES.add(state);
            return state;
        }
    }

    private static final class Split extends BaseFunction {
        private static final long serialVersionUID = 1;

        @Override
        public void execute(TridentTuple input, TridentCollector out) {
            Work.words(input.getString(0), word -> out.emit(new Values(word)));
        }
    }

    /** Takes what is due from its source for each batch. One failure voids the run, so there are no replays. */
    private static final class Lines implements IBatchSpout {
        private static final long serialVersionUID = 1;

        private final Job job;
        private transient Source source;
        private transient Map<Long, long[]> open;
        private transient int batchLines;
        private transient boolean hasEnded;

        Lines(Job job) {
            this.job = job;
        }

        @Override
        public void open(Map<String, Object> config, TopologyContext context) {
            source = new Source(job, context.getThisTaskIndex());
            open = new HashMap<>();
            batchLines = ((Number) config.get(BATCH_LINES)).intValue();
            commits(job);
        }

        @Override
        public void emitBatch(long batch, TridentCollector out) {
            long[] ids = {source.lastId() + 1, 0};
            if (open.put(batch, ids) != null) {
                throw new IllegalStateException("batch " + batch + " failed");
            }
            for (String line; ids[1] < batchLines && (line = source.poll()) != null; ids[1]++) {
                out.emit(new Values(line));
            }
            if (source.ended() && !hasEnded) {
                hasEnded = true;
                if (ENDED.incrementAndGet() == job.inputs().size()) {
                    commits(job).finish(counts());
                }
            }
        }

        @Override
        public void ack(long batch) {
            long[] ids = open.remove(batch);
            for (long id = ids[0]; id < ids[0] + ids[1]; id++) {
                source.ack(id);
            }
            if (ids[1] > 0) {
                commits(job).add(ids[1]);
            }
        }

        @Override
        public void close() {}

        @Override
        public Map<String, Object> getComponentConfiguration() {
            return new Config();
        }

        @Override
        public Fields getOutputFields() {
            return new Fields("line");
        }
    }
}
