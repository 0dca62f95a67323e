package gale.bench.flink;

import gale.bench.Stateful;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.WindowedStream;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.types.LongValue;
import org.apache.flink.util.Collector;

/** Aggregates of windows, each as (key, window end, count). */
@SuppressWarnings("serial")
final class Windows {
    static final TypeInformation<Tuple3<String, Long, Long>> COUNTED =
            Types.TUPLE(Types.STRING, Types.LONG, Types.LONG);

    private static final Comparator<Tuple3<String, Long, Long>> LEADER_FIRST = (left, right) -> {
        int byCount = Long.compare(right.f2, left.f2);
        return byCount != 0 ? byCount : left.f0.compareTo(right.f0);
    };

    /** What an element adds to its window's count. */
    interface Amount<T> extends java.io.Serializable {
        long of(T element);
    }

    private Windows() {}

    /** Adds up as elements arrive, so that a window stores one number for each key. */
    static <T> DataStream<Tuple3<String, Long, Long>> sum(
            WindowedStream<T, String, TimeWindow> windows, Amount<T> amount) {
        WindowFunction<Long, Tuple3<String, Long, Long>, String, TimeWindow> label =
                (key, window, sums, out) -> out.collect(Tuple3.of(key, window.getEnd(), sums.iterator().next()));
        return windows.aggregate(new Sum<>(amount), label, Types.VALUE(LongValue.class), COUNTED);
    }

    /** Ranks what the subtasks have left of one window. */
    static void rank(
            TimeWindow window, Iterable<Tuple3<String, Long, Long>> counts, Collector<Tuple3<String, Long, Long>> out) {
        StreamSupport.stream(counts.spliterator(), false)
                .sorted(LEADER_FIRST)
                .limit(Stateful.TOP_KEYS)
                .forEach(out::collect);
    }

    private record Sum<T>(Amount<T> amount) implements AggregateFunction<T, LongValue, Long> {
        @Override
        public LongValue createAccumulator() {
            return new LongValue();
        }

        @Override
        public LongValue add(T element, LongValue sum) {
            sum.setValue(sum.getValue() + amount.of(element));
            return sum;
        }

        @Override
        public Long getResult(LongValue sum) {
            return sum.getValue();
        }

        @Override
        public LongValue merge(LongValue first, LongValue second) {
            return new LongValue(first.getValue() + second.getValue());
        }
    }

    /**
     * Passes on only a subtask's own leaders. Chained to a window, it gets each window's counts in one run, before
     * the watermark that closed it, so it holds nothing at a checkpoint.
     */
    static final class LocalLeaders extends AbstractStreamOperator<Tuple3<String, Long, Long>>
            implements OneInputStreamOperator<Tuple3<String, Long, Long>, Tuple3<String, Long, Long>> {
        private transient PriorityQueue<Tuple3<String, Long, Long>> leaders;

        @Override
        public void open() {
            leaders = new PriorityQueue<>(LEADER_FIRST.reversed());
        }

        @Override
        public void processElement(StreamRecord<Tuple3<String, Long, Long>> element) {
            Tuple3<String, Long, Long> count = element.getValue();
            if (!leaders.isEmpty() && !leaders.peek().f1.equals(count.f1)) {
                passOn();
            }
            if (leaders.size() < Stateful.TOP_KEYS) {
                leaders.add(count);
            } else if (LEADER_FIRST.compare(count, leaders.peek()) < 0) {
                leaders.poll();
                leaders.add(count);
            }
        }

        @Override
        public void processWatermark(Watermark watermark) throws Exception {
            passOn();
            super.processWatermark(watermark);
        }

        private void passOn() {
            leaders.forEach(count -> output.collect(new StreamRecord<>(count, count.f1 - 1)));
            leaders.clear();
        }
    }
}
