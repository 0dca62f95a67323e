package gale.bench.flink;

import gale.bench.Job;
import gale.bench.Sink;
import java.io.Serializable;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** Feeds a sink. Its plain map is faster than keyed state, which only checkpoints would need. */
record Count<T>(Job job, Step<T> step) implements org.apache.flink.api.connector.sink2.Sink<T> {
    interface Step<T> extends Serializable {
        void apply(T element, Sink sink);
    }

    @Override
    public SinkWriter<T> createWriter(WriterInitContext context) {
        return new Writer<>(new Sink(job, context.getTaskInfo().getIndexOfThisSubtask()), step);
    }

    private record Writer<T>(Sink sink, Step<T> step) implements SinkWriter<T> {
        @Override
        public void write(T element, Context context) {
            step.apply(element, sink);
        }

        @Override
        public void flush(boolean endOfInput) {
            if (endOfInput) {
                sink.finish();
            }
        }

        @Override
        public void close() {}
    }
}
