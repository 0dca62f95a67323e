package gale.bench;

import java.util.List;

/** A task that takes a workload's results. Its Rust twin is {@code common/src/state/results.rs}. */
public final class Results {
    private final Job job;
    private final String name;
    private long tuples;
    private long digest;
    private long firstTupleUs;

    public Results(Job job, int index) {
        this.job = job;
        name = "sink-" + index;
        Reports.announce(job, name);
    }

    /** What stands for a key that is text in a result. */
    public static long textHash(String text) {
        return Sink.fnv1a(text);
    }

    public void add(long first, long second, long third) {
        tuples++;
        digest += Stateful.mix(first ^ Stateful.mix(second ^ Stateful.mix(third)));
    }

    /** A count calls this after each tuple, so that the driver learns when it first worked. */
    public void worked() {
        if (firstTupleUs == 0) {
            firstTupleUs = Job.nowUs();
        }
    }

    /** Writes the report. Call it once, after the last result. */
    public void finish() {
        List<long[]> progress = firstTupleUs == 0 ? List.of() : List.of(new long[] {firstTupleUs, 1});
        Reports.write(job.report(name), new Reports.SinkReport(new Reports.Totals(tuples, 0, digest), progress));
    }
}
