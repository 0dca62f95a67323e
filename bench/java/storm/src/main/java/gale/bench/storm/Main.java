package gale.bench.storm;

import gale.bench.Job;
import org.apache.storm.StormSubmitter;
import org.apache.storm.generated.KillOptions;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** The client: {@code submit NAME JOB} or {@code kill NAME}. */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "submit" -> submit(args[1], Job.read(args[2]));
            case "kill" -> kill(args[1]);
            default -> throw new IllegalArgumentException("unknown verb " + args[0]);
        }
    }

    private static void submit(String name, Job job) throws Exception {
        switch (job.style()) {
            case TRIDENT -> StormSubmitter.submitTopology(name, Tuning.trident(job), TridentWords.of(job));
            case DRPC -> StormSubmitter.submitTopology(name, Tuning.drpc(), Exclamation.topology(name));
            default -> StormSubmitter.submitTopology(name, Tuning.of(job), Graph.of(job));
        }
    }

    private static void kill(String name) throws Exception {
        KillOptions atOnce = new KillOptions();
        atOnce.set_wait_secs(0);
        try (NimbusClient nimbus = NimbusClient.Builder.withConf(Utils.readStormConfig()).build()) {
            nimbus.getClient().killTopologyWithOpts(name, atOnce);
        }
    }
}
