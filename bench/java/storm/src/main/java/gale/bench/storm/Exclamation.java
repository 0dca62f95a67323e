package gale.bench.storm;

import org.apache.storm.drpc.DRPCSpout;
import org.apache.storm.drpc.ReturnResults;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;

/** A DRPC function that adds "!" to its argument. */
final class Exclamation extends BaseBasicBolt {
    private static final long serialVersionUID = 1;
    /** The spout and the return bolt each wait for the server once for every request. */
    private static final int WAITING_TASKS = Integer.getInteger("bench.drpc.tasks", 2);

    static StormTopology topology(String function) {
        TopologyBuilder builder = new TopologyBuilder();
        builder.setSpout("requests", new DRPCSpout(function), WAITING_TASKS);
        builder.setBolt("exclaim", new Exclamation()).shuffleGrouping("requests");
        builder.setBolt("return", new ReturnResults(), WAITING_TASKS).shuffleGrouping("exclaim");
        return builder.createTopology();
    }

    @Override
    public void execute(Tuple input, BasicOutputCollector out) {
        out.emit(new Values(input.getString(0) + "!", input.getValue(1)));
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
        declarer.declare(new Fields("result", "return-info"));
    }
}
