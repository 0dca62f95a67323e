package gale.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The sink of a run in batches, where the engine's own state does the counting. */
public final class Commits {
    private final Job job;
    private final List<long[]> progress = new ArrayList<>();
    private long lines;

    public Commits(Job job) {
        this.job = job;
        Reports.announce(job, "sink-0");
    }

    public synchronized void add(long more) {
        lines += more;
        progress.add(new long[] {Job.nowUs(), lines});
    }

    /** Writes the report, given all that the state holds. */
    public synchronized void finish(Map<String, Long> counts) {
        long words = 0;
        long digest = 0;
        for (var entry : counts.entrySet()) {
            words += entry.getValue();
            digest += Sink.fnv1a(entry.getKey()) * entry.getValue();
        }
        for (long[] sample : progress) {
            sample[1] = (long) ((double) sample[1] * words / lines);
        }
        var totals = new Reports.Totals(words, counts.size(), digest);
        Reports.write(job.report("sink-0"), new Reports.SinkReport(totals, progress));
    }
}
