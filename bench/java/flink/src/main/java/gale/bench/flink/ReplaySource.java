package gale.bench.flink;

import gale.bench.Job;
import gale.bench.Replay;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** Runs the job's sources from {@code firstIndex} on. Each subtask keeps its position as its one split. */
record ReplaySource<T>(Job job, int firstIndex, Step<T> step) implements Source<T, SourceSplit, Void> {
    /** Emits what a source has at a position. */
    interface Step<T> extends Serializable {
        void emit(Replay replay, int index, long position, ReaderOutput<T> output);
    }

    private record Position(int index, long position) implements SourceSplit {
        @Override
        public String splitId() {
            return Integer.toString(index);
        }
    }

    @Override
    public Boundedness getBoundedness() {
        return Boundedness.BOUNDED;
    }

    @Override
    public SourceReader<T, SourceSplit> createReader(SourceReaderContext context) {
        return new Reader<>(job, firstIndex + context.getIndexOfSubtask(), step);
    }

    @Override
    public SplitEnumerator<SourceSplit, Void> createEnumerator(SplitEnumeratorContext<SourceSplit> context) {
        return new RecordSource.NoSplits();
    }

    @Override
    public SplitEnumerator<SourceSplit, Void> restoreEnumerator(
            SplitEnumeratorContext<SourceSplit> context, Void checkpoint) {
        return createEnumerator(context);
    }

    @Override
    public SimpleVersionedSerializer<Void> getEnumeratorCheckpointSerializer() {
        return new RecordSource.NoState<>();
    }

    @Override
    public SimpleVersionedSerializer<SourceSplit> getSplitSerializer() {
        return new SimpleVersionedSerializer<>() {
            @Override
            public int getVersion() {
                return 1;
            }

            @Override
            public byte[] serialize(SourceSplit split) {
                Position saved = (Position) split;
                ByteBuffer bytes = ByteBuffer.allocate(Integer.BYTES + Long.BYTES);
                return bytes.putInt(saved.index).putLong(saved.position).array();
            }

            @Override
            public SourceSplit deserialize(int version, byte[] serialized) {
                ByteBuffer bytes = ByteBuffer.wrap(serialized);
                return new Position(bytes.getInt(), bytes.getLong());
            }
        };
    }

    private static final class Reader<T> implements SourceReader<T, SourceSplit> {
        private final Job job;
        private final Step<T> step;
        private Position start;
        private Replay replay;

        Reader(Job job, int index, Step<T> step) {
            this.job = job;
            this.step = step;
            start = new Position(index, Replay.NONE);
        }

        @Override
        public void addSplits(List<SourceSplit> restored) {
            start = (Position) restored.get(0);
        }

        @Override
        public void start() {
            replay = new Replay(job, start.index, start.position);
        }

        @Override
        public InputStatus pollNext(ReaderOutput<T> output) {
            long position = replay.advance();
            if (position == Replay.NONE) {
                return InputStatus.END_OF_INPUT;
            }
            step.emit(replay, start.index, position, output);
            return InputStatus.MORE_AVAILABLE;
        }

        @Override
        public CompletableFuture<Void> isAvailable() {
            return CompletableFuture.completedFuture(null);
        }

        @Override
        public List<SourceSplit> snapshotState(long checkpointId) {
            return List.of(new Position(start.index, replay.save()));
        }

        @Override
        public void notifyCheckpointComplete(long checkpointId) {
            replay.committed();
        }

        @Override
        public void notifyNoMoreSplits() {}

        @Override
        public void close() {}
    }
}
