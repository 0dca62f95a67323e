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
    /** Below this many records a second there is CPU to spare for polling. */
    private static final double QUIET_RATE = 10_000;
    /** With more tasks in a stage than this, waking each every millisecond takes most of the CPU. */
    private static final int FEW_TASKS = 16;
    private static final int CROWDED_SLEEP_MS = 50;
    /** Longer sleeps need more tuples in flight. */
    private static final int CROWDED_MAX_PENDING = 16384;
    private static final int OPEN_BATCHES = 3;
    private static final int BATCH_LINES = 20_000;
    private static final int PACED_BATCH_LINES = 5000;
    private static final int TRIDENT_HEAP_MB = 2048;

    private Tuning() {}

    static Config of(Job job) {
        Config config = base(job.workers(), job.acking());
        config.registerSerialization(Order.Address.class);
        config.put(Config.TOPOLOGY_SHELLBOLT_MAX_PENDING, MAX_PENDING);
        sizeQueues(job, config);
        chooseWaits(job, config);
        return config;
    }

    /** For small tuples at full speed, with acking, in one worker. */
    static Config flatOut(int maxPending) {
        Config config = base(1, true);
        config.setMaxSpoutPending(maxPending);
        config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, BATCH_TUPLES);
        stopPolling(config);
        return config;
    }

    /** Batches start as often as Storm allows. Paced, one at a time gives the lowest latency. */
    static Config trident(Job job) {
        boolean isPaced = job.schedule().rate() != null;
        // Batching in the queues stalls large Trident batches until they time out.
        Config config = base(1, true);
        config.setMaxSpoutPending(isPaced ? 1 : OPEN_BATCHES);
        config.put(Config.TOPOLOGY_TRIDENT_BATCH_EMIT_INTERVAL_MILLIS, 1);
        config.put(TridentWords.BATCH_LINES, isPaced ? PACED_BATCH_LINES : BATCH_LINES);
        config.put(Config.TOPOLOGY_WORKER_CHILDOPTS, "-Xms" + TRIDENT_HEAP_MB + "m -Xmx" + TRIDENT_HEAP_MB + "m");
        stopPolling(config);
        return config;
    }

    static Config drpc() {
        Config config = base(1, true);
        stopPolling(config);
        return config;
    }

    private static Config base(int workers, boolean acking) {
        Config config = new Config();
        config.setNumWorkers(workers);
        config.setNumAckers(acking ? workers : 0);
        config.setNumEventLoggers(0);
        config.setStatsSampleRate(0.001);
        // Load-aware shuffling costs time, and pays only where it can keep tuples off the network.
        config.put(Config.TOPOLOGY_DISABLE_LOADAWARE_MESSAGING, workers == 1);
        config.put(Config.TOPOLOGY_WORKER_GC_CHILDOPTS, "-XX:+UseParallelGC");
        return config;
    }

    private static void sizeQueues(Job job, Config config) {
        int queue = Math.min(MAX_QUEUE_TUPLES, Integer.highestOneBit(QUEUE_BYTES / job.recordBytes()));
        // Batches of one give the lowest latency, and turn off the flush timer, which wakes every task.
        boolean isPaced = job.schedule().rate() != null;
        int batch = isPaced || isCrowded(job) ? 1 : Math.min(BATCH_TUPLES, queue / 16);
        if (job.acking()) {
            config.setMaxSpoutPending(Math.min(isCrowded(job) ? CROWDED_MAX_PENDING : MAX_PENDING, queue));
        }
        config.put(Config.TOPOLOGY_EXECUTOR_RECEIVE_BUFFER_SIZE, queue);
        config.put(Config.TOPOLOGY_TRANSFER_BUFFER_SIZE, queue);
        config.put(Config.TOPOLOGY_PRODUCER_BATCH_SIZE, batch);
        config.put(Config.TOPOLOGY_TRANSFER_BATCH_SIZE, batch);
    }

    private static void chooseWaits(Job job, Config config) {
        if (isQuiet(job)) {
            // Bolts poll by default. With CPU to spare, spouts do too, instead of sleeping a millisecond.
            config.put(Config.TOPOLOGY_SPOUT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 1000);
            return;
        }
        stopPolling(config);
        if (isCrowded(job)) {
            config.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL3_SLEEP_MILLIS, CROWDED_SLEEP_MS);
        }
    }

    /** Under load there are more threads than cores, so polling takes time from those with work. */
    private static void stopPolling(Config config) {
        config.put(Config.TOPOLOGY_BOLT_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
        config.put(Config.TOPOLOGY_BACKPRESSURE_WAIT_PROGRESSIVE_LEVEL2_COUNT, 0);
    }

    private static boolean isCrowded(Job job) {
        return job.width() > FEW_TASKS;
    }

    private static boolean isQuiet(Job job) {
        Double rate = job.schedule().rate();
        return rate != null && rate < QUIET_RATE;
    }
}
