package gale.bench;

import java.io.Serializable;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;

/** One run of one engine. The fields are described in the Rust twin, {@code common/src/job.rs}. */
public record Job(
        Shape shape,
        Style style,
        List<String> splitCommand,
        List<String> inputs,
        int recordBytes,
        int width,
        boolean acking,
        int workers,
        long sinkPauseUs,
        Schedule schedule,
        Stateful stateful,
        String reports)
        implements Serializable {

    /** The graph between the sources and the sinks. */
    public enum Shape { WORDS, PASS_THROUGH, ADS, ORDERS, KEYS }

    /** The API that the job is written in. */
    public enum Style { BOLTS, TRIDENT, DRPC }

    /** When sources emit; flat out if the rate is null. */
    public record Schedule(long warmUntilUs, long measureFromUs, long endUs, Double rate)
            implements Serializable {}

    public static Job read(String path) {
        return Reports.read(Path.of(path), Job.class);
    }

    Path report(String name) {
        return Path.of(reports, name + ".json");
    }

    static long nowUs() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1_000_000 + now.getNano() / 1_000;
    }
}
