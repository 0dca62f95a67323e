package gale.bench.flink;

import gale.bench.Job;
import gale.bench.Order;
import gale.bench.Work;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs the job that its argument names on a mini cluster, without checkpoints unless it keeps state.
 *
 * <p>Stages are chained wherever Flink can, so only a {@code keyBy} serializes tuples.
 */
public final class Main {
    /** Enough for two hundred tasks that all exchange buffers. */
    private static final MemorySize NETWORK_MEMORY = MemorySize.ofMebiBytes(768);
    private static final int FEW_TASKS = 16;

    private Main() {}

    public static void main(String[] args) throws Exception {
        Job job = Job.read(args[0]);
        if (job.stateful() != null) {
            StatefulJobs.run(job, tuning(job));
            return;
        }
        var environment = StreamExecutionEnvironment.createLocalEnvironment(job.width(), tuning(job));
        DataStream<String> records = environment
                .fromSource(new RecordSource(job), WatermarkStrategy.noWatermarks(), "source", Types.STRING)
                .setParallelism(job.inputs().size());
        switch (job.shape()) {
            case WORDS -> count(job, expand(records, (line, out) -> Work.words(line, out::collect)));
            case ADS -> count(job, expand(records, (json, out) -> Work.viewedCampaign(json, out::collect)));
            case KEYS -> count(job, records);
            case ORDERS -> records.map(Order::parse)
                    .keyBy(Order::customer)
                    .sinkTo(new Count<>(job, (order, sink) -> sink.add(order.customer(), order.amount())));
            case PASS_THROUGH -> records.map(payload -> payload)
                    .map(payload -> payload)
                    .sinkTo(new Count<>(job, (payload, sink) ->
                            sink.add(Work.PAYLOAD_KEY, Work.payloadAmount(payload))));
        }
        environment.execute();
    }

    private static DataStream<String> expand(DataStream<String> records, FlatMapFunction<String, String> step) {
        return records.flatMap(step, Types.STRING);
    }

    private static void count(Job job, DataStream<String> keys) {
        keys.keyBy(key -> key, Types.STRING).sinkTo(new Count<>(job, (key, sink) -> sink.add(key, 1)));
    }

    private static Configuration tuning(Job job) {
        Configuration config = new Configuration();
        config.set(PipelineOptions.OBJECT_REUSE, true);
        // Makes a fall back to the slow Kryo serializer an error.
        config.set(PipelineOptions.GENERIC_TYPES, false);
        if (job.width() > FEW_TASKS) {
            config.set(TaskManagerOptions.NETWORK_MEMORY_MIN, NETWORK_MEMORY);
            config.set(TaskManagerOptions.NETWORK_MEMORY_MAX, NETWORK_MEMORY);
        }
        config.setString("rest.bind-address", "127.0.0.1");
        config.setString("jobmanager.bind-host", "127.0.0.1");
        return config;
    }
}
