package acme;

import java.util.ArrayList;
import java.util.List;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.testing.TestWordSpout;
import org.apache.storm.topology.BoltDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.utils.Utils;

/** Prints its arguments and the setting {@code colour}, and submits a topology with the fault that the first names. */
public final class Trouble {
    private static final List<byte[]> HOARD = new ArrayList<>();

    private Trouble() {}

    public static void main(String[] arguments) throws Exception {
        System.out.println(List.of(arguments) + " " + Utils.readStormConfig().get("colour"));
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("words", new TestWordSpout());
        BoltDeclarer bolt = builder.setBolt("hoard", new Parts.Bolt((self, input) -> HOARD.add(new byte[8 << 20])));
        bolt.shuffleGrouping("words");
        if (arguments[0].equals("miswired")) {
            bolt.shuffleGrouping("absent");
        }
        StormSubmitter.submitTopology("trouble", new Config(), builder.createTopology());
    }
}
