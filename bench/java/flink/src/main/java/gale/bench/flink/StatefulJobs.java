package gale.bench.flink;

import gale.bench.Job;
import gale.bench.Stateful;
import gale.bench.Work;
import java.nio.file.Path;
import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.JoinFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;

/** The workloads that keep state, on the heap backend with exactly-once checkpoints. */
record StatefulJobs(Job job, StreamExecutionEnvironment environment) {
    private static final TypeInformation<Tuple2<Long, Long>> PAIR = Types.TUPLE(Types.LONG, Types.LONG);

    /** Runs in this JVM, or on the cluster whose port the property {@code rest.port} names. */
    static void run(Job job, Configuration config) throws Exception {
        config.setString("state.backend.type", "hashmap");
        config.setString("execution.checkpointing.interval", job.stateful().checkpointMs() + "ms");
        config.setString("execution.checkpointing.dir", Path.of(job.reports(), "checkpoints").toUri().toString());
        if (job.stateful().crashes()) {
            config.setString("restart-strategy.type", "fixed-delay");
            config.setString("restart-strategy.fixed-delay.delay", "0ms");
            config.setString("restart-strategy.fixed-delay.attempts", "1000");
        } else {
            config.setString("restart-strategy.type", "none");
        }
        Integer port = Integer.getInteger("rest.port");
        var environment = port == null
                ? StreamExecutionEnvironment.createLocalEnvironment(config)
                : StreamExecutionEnvironment.createRemoteEnvironment("127.0.0.1", port, config);
        var jobs = new StatefulJobs(job, environment.setParallelism(job.width()));
        switch (job.stateful().workload()) {
            case COUNT -> jobs.count();
            case ADS -> jobs.ads();
            case TOP -> jobs.top();
            case JOIN -> jobs.join();
        }
        environment.execute();
    }

    private void count() {
        long keys = job.stateful().keys();
        int sources = job.inputs().size();
        var source = new ReplaySource<Long>(job, 0, (replay, index, position, out) ->
                out.collect(Stateful.countedKey(keys, sources, index, position)));
        environment.fromSource(source, WatermarkStrategy.noWatermarks(), "keys", Types.LONG)
                .setParallelism(sources)
                .keyBy(key -> key, Types.LONG)
                .transform("count", Types.VOID, new Collect.Counts(job));
    }

    private void ads() {
        DataStream<String> views = timed(0, job.inputs().size(), Types.STRING, (replay, index, position, out) ->
                Work.viewedCampaign(replay.read(), campaign -> out.collect(campaign, Stateful.eventTime(position))));
        collect(countEvery(Stateful.ADS_WINDOW_MS, views));
    }

    /** Counts each slide once and then adds slides up, where a plain sliding window would count five times. */
    private void top() {
        DataStream<String> keys = timed(0, job.inputs().size(), Types.STRING, (replay, index, position, out) ->
                out.collect(replay.read(), Stateful.eventTime(position)));
        var slides = DataStreamUtils.reinterpretAsKeyedStream(
                countEvery(Stateful.TOP_SLIDE_MS, keys), slide -> slide.f0, Types.STRING);
        var sliding = SlidingEventTimeWindows.of(
                Duration.ofMillis(Stateful.TOP_WINDOW_MS), Duration.ofMillis(Stateful.TOP_SLIDE_MS));
        var counts = Windows.sum(slides.window(sliding), slide -> slide.f2);
        collect(chain(counts, Windows.COUNTED, new Windows.LocalLeaders())
                .windowAll(tumbling(Stateful.TOP_SLIDE_MS))
                .apply(Windows::rank, Windows.COUNTED));
    }

    private void join() {
        var orders = timed(0, 1, PAIR, (replay, index, position, out) ->
                out.collect(Tuple2.of(position, Stateful.customer(position)), Stateful.eventTime(position)));
        var payments = timed(1, 1, PAIR, (replay, index, position, out) -> out.collect(
                Tuple2.of(Stateful.paidOrder(position), Stateful.paidCents(position)), Stateful.eventTime(position)));
        JoinFunction<Tuple2<Long, Long>, Tuple2<Long, Long>, Tuple3<Long, Long, Long>> select =
                (order, payment) -> Tuple3.of(order.f0, order.f1, payment.f1);
        collect(orders.join(payments)
                .where(order -> order.f0, Types.LONG)
                .equalTo(payment -> payment.f0, Types.LONG)
                .window(tumbling(Stateful.JOIN_WINDOW_MS))
                .apply(select, Types.TUPLE(Types.LONG, Types.LONG, Types.LONG)));
    }

    private <T> DataStream<T> timed(int firstIndex, int sources, TypeInformation<T> type, ReplaySource.Step<T> step) {
        var source = new ReplaySource<>(job, firstIndex, step);
        return environment.fromSource(source, WatermarkStrategy.forMonotonousTimestamps(), "source", type)
                .setParallelism(sources);
    }

    private static DataStream<Tuple3<String, Long, Long>> countEvery(long lengthMs, DataStream<String> keys) {
        return Windows.sum(keys.keyBy(key -> key, Types.STRING).window(tumbling(lengthMs)), key -> 1);
    }

    private static TumblingEventTimeWindows tumbling(long lengthMs) {
        return TumblingEventTimeWindows.of(Duration.ofMillis(lengthMs));
    }

    private <K> void collect(DataStream<Tuple3<K, Long, Long>> results) {
        chain(results, Types.VOID, new Collect.Triples<>(job));
    }

    private static <T, R> DataStream<R> chain(
            DataStream<T> input, TypeInformation<R> type, OneInputStreamOperator<T, R> operator) {
        DataStream<R> output = input.transform(operator.getClass().getSimpleName(), type, operator);
        ((PhysicalTransformation<R>) output.getTransformation()).setChainingStrategy(ChainingStrategy.ALWAYS);
        return output;
    }
}
