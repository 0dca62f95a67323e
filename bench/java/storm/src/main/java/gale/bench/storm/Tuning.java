package gale.bench.storm;

import gale.bench.Job;
import gale.bench.Order;
import org.apache.storm.Config;

/** Storm's settings for a job, after its "Performance Tuning" guide. */
final class Tuning {
    private static final int BATCH_TUPLES = 256;
    private static final int MAX_PENDING = 4096;
    /** Storm bounds its queues in tuples, so large ones need shorter queues to fit the heap. */
    private static final int QUEUE_BYTES = 32 << 20;
    private static final int MAX_QUEUE_TUPLES = 32768;
    /** Below this many records a second a batch would only wait for the flush timer. */
    private static final double BATCHING_RATE = 10_000;

    private Tuning() {}

    static Config of(Job job) {
        Double rate = job.schedule().rate();
        int queue = Math.min(MAX_QUEUE_TUPLES, Integer.highestOneBit(QUEUE_BYTES / job.recordBytes()));
        int batch = rate != null && rate < BATCHING_RATE ? 1 : Math.min(BATCH_TUPLES, queue / 16);

        Config config = new Config();
        config.setNumWorkers(job.workers());
        config.setNumAckers(job.acking() ? job.workers() : 0);
        config.setNumEventLoggers(0);
        config.setStatsSampleRate(0.001);
        config.registerSerialization(Order.Address.class);
        if (job.acking()) {
            config.setMaxSpoutPending(Math.min(MAX_PENDING, queue));
        }
        config.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, queue);
        config.put(Config.TOPOLOGY_TRANSFER_BUFFER_SIZE, queue);
        config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, batch);
        config.put(Config.TOPOLOGY_TRANSFER_BATCH_SIZE, batch);
        // Load-aware shuffling costs time, and pays only where it can keep tuples off the network.
        config.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, job.workers() == 1);
        config.put(Config.TOPOLOGY_WORKER_GC_CHILDOPTS, "-XX:+UseParallelGC");
        return config;
    }
}
