package gale.bench;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** A sink task: counts by key and notes its progress over time. */
public final class Sink {
    /** A sink reads the clock once in this many tuples. */
    private static final int CLOCK_STRIDE = 256;
    private static final int MAX_SAMPLES = 1000;

    private final Job job;
    private final String name;
    private final Map<String, long[]> sums = new HashMap<>();
    private final List<long[]> progress = new ArrayList<>();
    private long tuples;
    private long nextSampleUs;

    public Sink(Job job, int index) {
        this.job = job;
        name = "sink-" + index;
        Reports.announce(job, name);
    }

    /** Takes one tuple. */
    public void add(String key, long amount) {
        long[] sum = sums.get(key);
        if (sum == null) {
            sums.put(key, new long[] {amount});
        } else {
            sum[0] += amount;
        }
        if (tuples++ % CLOCK_STRIDE == 0) {
            sample();
        }
    }

    private void sample() {
        long nowUs = Job.nowUs();
        if (nowUs >= nextSampleUs) {
            progress.add(new long[] {nowUs, tuples});
            nextSampleUs = nowUs + job.schedule().endUs() / MAX_SAMPLES;
        }
        if (job.sinkPauseUs() > 0) {
            LockSupport.parkNanos(job.sinkPauseUs() * 1_000);
        }
    }

    /** Writes the report. Call it once, after the last tuple. */
    public void finish() {
        progress.add(new long[] {Job.nowUs(), tuples});
        long digest = 0;
        for (var entry : sums.entrySet()) {
            digest += fnv1a(entry.getKey()) * entry.getValue()[0];
        }
        var totals = new Reports.Totals(tuples, sums.size(), digest);
        Reports.write(job.report(name), new Reports.SinkReport(totals, progress));
    }

    static long fnv1a(String key) {
        long hash = 0xcbf29ce484222325L;
        for (byte next : key.getBytes(StandardCharsets.UTF_8)) {
            hash = (hash ^ (next & 0xff)) * 0x100000001b3L;
        }
        return hash;
    }
}
