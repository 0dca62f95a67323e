package acme;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.storm.Config;
import org.apache.storm.LocalCluster;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.TupleUtils;
import org.apache.storm.windowing.TupleWindow;

/** Kills a topology of untracked tuples, and prints how many reach a tick's batch and a window of time. */
public final class Drain {
    private static final int TUPLES = 10_000;
    private static final AtomicInteger GATHERED = new AtomicInteger();
    private static final AtomicInteger WRITTEN = new AtomicInteger();
    private static final AtomicInteger WINDOWED = new AtomicInteger();

    private Drain() {}

    public static void main(String[] arguments) throws Exception {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("source", new Source());
        builder.setBolt("batch", new Parts.Bolt((self, input) -> {
            if (TupleUtils.isTick(input)) {
                WRITTEN.set(GATHERED.get());
            } else {
                GATHERED.incrementAndGet();
            }
        })).shuffleGrouping("source").addConfiguration(Config.TOPOLOGY_TICK_TUPLE_FREQ_SECS, 3600);
        builder.setBolt("window", new Window().withTumblingWindow(BaseWindowedBolt.Duration.seconds(2)))
            .shuffleGrouping("source");
        try (LocalCluster cluster = new LocalCluster()) {
            cluster.submitTopology("drain", new Config(), builder.createTopology());
            Parts.await(() -> GATHERED.get() == TUPLES);
            cluster.killTopologyWithOpts("drain", new KillOptions());
        }
        System.out.println(List.of(WRITTEN, WINDOWED));
    }

    private static final class Window extends BaseWindowedBolt {
        @Override
        public void execute(TupleWindow window) {
            WINDOWED.addAndGet(window.getNew().size());
        }
    }

    /** Its thread emits more than may wait, while the executor waits for that thread. */
    private static final class Source extends Parts.Spout {
        @Override
        public void activate() {
            CompletableFuture.runAsync(() -> {
                for (int number = 0; number < TUPLES; number++) {
                    out.emit(new Values(number));
                }
            }).join();
        }

        @Override
        public void nextTuple() {}
    }
}
