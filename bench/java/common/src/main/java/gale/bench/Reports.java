package gale.bench;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;

/** The JSON files through which tasks report to the driver. */
public final class Reports {
    private static final ObjectMapper JSON =
            new ObjectMapper().setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE);

    record Start(long atUs) {}

    record SourceReport(long emitted, long failed, List<long[]> latencies) {}

    record SinkReport(Totals totals, List<long[]> progress) {}

    record Totals(long tuples, long keys, long digest) {}

    private Reports() {}

    /** Tells the driver that this process runs a task. */
    static void announce(Job job, String task) {
        write(Path.of(job.reports(), task + ".pid"), ProcessHandle.current().pid());
    }

    /** Starts the run's clock, unless another source has, and returns its origin. */
    static long start(Job job, int source) {
        Path proposal = job.report("start-" + source);
        write(proposal, new Start(Job.nowUs()));
        try {
            Files.createLink(job.report("start"), proposal);
        } catch (FileAlreadyExistsException lostTheRace) {
            // The other source's origin stands.
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return read(job.report("start"), Start.class).atUs();
    }

    static <T> T read(Path path, Class<T> type) {
        try {
            return JSON.readValue(path.toFile(), type);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Writes a file that appears whole or not at all. */
    public static void write(Path path, Object value) {
        Path draft = Path.of(path + ".draft");
        try {
            JSON.writeValue(draft.toFile(), value);
            Files.move(draft, path, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
