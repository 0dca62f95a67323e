package gale.bench;

import java.util.ArrayList;
import java.util.List;

/** A source task that can go back to a checkpoint. Its Rust twin is {@code common/src/state/replay.rs}. */
public final class Replay {
    /** Stands for no position. */
    public static final long NONE = -1;

    private static final int CLOCK_STRIDE = 256;
    private static final long SAMPLE_GAP_US = 50_000;
    private static final long RECORDS_AFTER_CRASH = 100_000;

    private record Trace(List<long[]> progress, List<long[]> checkpoints) {}

    private final Job job;
    private final int index;
    private final Records records;
    private final long restored;
    private final Trace trace = new Trace(new ArrayList<>(), new ArrayList<>());
    private long position;
    private long originUs;
    private long savedUs;
    private long nextSampleUs;

    public Replay(Job job, int index, long restored) {
        this.job = job;
        this.index = index;
        this.restored = restored;
        position = Math.max(0, restored);
        records = new Records(job.inputs().get(index));
        Stateful.Workload workload = job.stateful().workload();
        if (workload == Stateful.Workload.ADS || workload == Stateful.Workload.TOP) {
            for (long skipped = 0; skipped < position; skipped++) {
                records.read();
            }
        }
        Reports.announce(job, "source-" + index);
    }

    /** The position of the next record, or {@link #NONE} once the run is over and reported. */
    public long advance() {
        return position % CLOCK_STRIDE == 0 && isOver() ? NONE : position++;
    }

    /** The next record of the input file, for the workloads that read one. */
    public String read() {
        return records.read();
    }

    /** The position to keep in a checkpoint. */
    public long save() {
        savedUs = originUs == 0 ? 0 : Job.nowUs();
        return position;
    }

    /** The latest checkpoint is complete. */
    public void committed() {
        if (savedUs != 0) {
            trace.checkpoints().add(new long[] {savedUs, Job.nowUs()});
            savedUs = 0;
        }
        Reports.write(job.report("trace-" + index), trace);
    }

    private boolean isOver() {
        if (position * job.inputs().size() < job.stateful().keys()) {
            return false;
        }
        if (originUs == 0) {
            originUs = Reports.start(job, index);
        }
        long nowUs = Job.nowUs();
        boolean isOver = job.stateful().crashes()
                ? restored != NONE && position >= restored + RECORDS_AFTER_CRASH
                : nowUs >= originUs + job.schedule().endUs();
        if (isOver || nowUs >= nextSampleUs) {
            trace.progress().add(new long[] {nowUs, position});
            nextSampleUs = nowUs + SAMPLE_GAP_US;
        }
        if (isOver) {
            Reports.write(job.report("trace-" + index), trace);
            Reports.write(job.report("source-" + index), new Reports.SourceReport(position, 0, List.of()));
        }
        return isOver;
    }
}
