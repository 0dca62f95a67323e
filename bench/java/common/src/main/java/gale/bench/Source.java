package gale.bench;

import java.util.ArrayList;
import java.util.List;
import org.HdrHistogram.Histogram;

/** A source task: emits records on the job's schedule and times their acks. */
public final class Source {
    /** A source that runs flat out reads the clock once in this many records. */
    private static final int CLOCK_STRIDE = 64;
    private static final int LATENCY_DIGITS = 3;

    private enum Phase { UNSTARTED, FLAT_OUT, PACED, DRAINING, ENDED }

    private final Job job;
    private final Job.Schedule schedule;
    private final int index;
    private final Records records;
    private final Histogram latencies = new Histogram(LATENCY_DIGITS);
    private Phase phase = Phase.UNSTARTED;
    private long originUs;
    private long firstPaced = Long.MAX_VALUE;
    private long emitted;
    private long acked;
    private long failed;

    public Source(Job job, int index) {
        this.job = job;
        this.index = index;
        schedule = job.schedule();
        records = new Records(job.inputs().get(index));
        Reports.announce(job, "source-" + index);
    }

    /** The next record, or null if none is due. */
    public String poll() {
        boolean unchecked = phase == Phase.FLAT_OUT && emitted % CLOCK_STRIDE != 0;
        if (!unchecked && !advance()) {
            return null;
        }
        emitted++;
        return records.read();
    }

    /** The id of the record that was polled last. */
    public long lastId() {
        return emitted - 1;
    }

    /** Whether the last record has been polled. */
    public boolean exhausted() {
        return phase == Phase.DRAINING || phase == Phase.ENDED;
    }

    /** Whether the run is over and the report is written. */
    public boolean ended() {
        return phase == Phase.ENDED;
    }

    public void ack(long id) {
        acked++;
        if (id >= firstPaced && dueUs(id) >= schedule.measureFromUs()) {
            latencies.recordValue(Math.max(0, elapsedUs() - dueUs(id)));
        }
    }

    /** Counts a failure. Nothing is replayed: one failure voids the run. */
    public void fail() {
        failed++;
    }

    /** Moves through the phases as the clock requires, and says whether a record is due. */
    private boolean advance() {
        if (phase == Phase.UNSTARTED) {
            originUs = Reports.start(job, index);
            phase = Phase.FLAT_OUT;
        }
        long elapsedUs = elapsedUs();
        if (phase == Phase.FLAT_OUT && schedule.rate() != null && elapsedUs >= schedule.warmUntilUs()) {
            firstPaced = emitted;
            phase = Phase.PACED;
        }
        if (phase == Phase.FLAT_OUT || phase == Phase.PACED) {
            long dueUs = phase == Phase.PACED ? dueUs(emitted) : elapsedUs;
            if (dueUs < schedule.endUs()) {
                return dueUs <= elapsedUs;
            }
            if (elapsedUs >= schedule.endUs()) {
                phase = Phase.DRAINING;
            }
        }
        if (phase == Phase.DRAINING && (!job.acking() || acked + failed == emitted)) {
            writeReport();
            phase = Phase.ENDED;
        }
        return false;
    }

    /** When a paced record is due. Sources take turns, so together they emit evenly. */
    private long dueUs(long id) {
        long turn = (id - firstPaced) * job.inputs().size() + index + 1;
        return (long) (schedule.warmUntilUs() + turn * 1e6 / schedule.rate());
    }

    private long elapsedUs() {
        return Job.nowUs() - originUs;
    }

    private void writeReport() {
        List<long[]> buckets = new ArrayList<>();
        for (var bucket : latencies.recordedValues()) {
            buckets.add(new long[] {bucket.getValueIteratedTo(), bucket.getCountAtValueIteratedTo()});
        }
        Reports.write(job.report("source-" + index), new Reports.SourceReport(emitted, failed, buckets));
    }
}
