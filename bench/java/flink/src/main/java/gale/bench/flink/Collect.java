package gale.bench.flink;

import gale.bench.Job;
import gale.bench.Results;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.runtime.state.VoidNamespace;
import org.apache.flink.runtime.state.VoidNamespaceSerializer;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.types.LongValue;

/** The last operator of a job with state, which reports its results. */
@SuppressWarnings("serial")
abstract class Collect<T> extends AbstractStreamOperator<Void> implements OneInputStreamOperator<T, Void> {
    transient Results results;
    private final Job job;

    Collect(Job job) {
        this.job = job;
    }

    @Override
    public void open() throws Exception {
        results = new Results(job, getRuntimeContext().getTaskInfo().getIndexOfThisSubtask());
    }

    @Override
    public void finish() throws Exception {
        results.finish();
    }

    /** Takes results whose key is text or a number. */
    static final class Triples<K> extends Collect<Tuple3<K, Long, Long>> {
        Triples(Job job) {
            super(job);
        }

        @Override
        public void processElement(StreamRecord<Tuple3<K, Long, Long>> element) {
            Tuple3<K, Long, Long> result = element.getValue();
            long key = result.f0 instanceof String text ? Results.textHash(text) : (Long) result.f0;
            results.add(key, result.f1, result.f2);
        }
    }

    /** Counts by key. On the heap backend a count can be changed in place, which saves a lookup and a box. */
    static final class Counts extends Collect<Long> {
        private final ValueStateDescriptor<LongValue> descriptor =
                new ValueStateDescriptor<>("counts", LongValue.class);
        private transient ValueState<LongValue> counts;

        Counts(Job job) {
            super(job);
        }

        @Override
        public void open() throws Exception {
            super.open();
            counts = getPartitionedState(descriptor);
        }

        @Override
        public void processElement(StreamRecord<Long> element) throws Exception {
            LongValue count = counts.value();
            if (count == null) {
                counts.update(new LongValue(1));
            } else {
                count.setValue(count.getValue() + 1);
            }
            results.worked();
        }

        @Override
        public void finish() throws Exception {
            this.<Long>getKeyedStateBackend().applyToAllKeys(
                    VoidNamespace.INSTANCE,
                    VoidNamespaceSerializer.INSTANCE,
                    descriptor,
                    (key, count) -> results.add(key, 0, count.value().getValue()));
            super.finish();
        }
    }
}
