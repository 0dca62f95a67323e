package gale.storm;

import com.codahale.metrics.Counting;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.Constants;
import org.apache.storm.metric.api.IMetric;
import org.apache.storm.metric.api.IMetricsConsumer.DataPoint;
import org.apache.storm.metric.api.IMetricsConsumer.TaskInfo;
import org.apache.storm.metrics2.StormMetricRegistry;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;

/** Shows a task's metrics of both of Storm's kinds as Gale's, and sends those of the first to metrics consumers. */
final class TaskMetrics {
    private static final long SECOND = 1_000_000_000;

    /** By interval in seconds, task and name, as {@code TopologyContext} fills it. */
    final Map<Integer, Map<Integer, Map<String, IMetric>>> registered = new HashMap<>();
    private final Task task;
    private final long started = System.nanoTime();
    private long lastSecond;

    TaskMetrics(Task task) {
        this.task = task;
    }

    void publishIfDue() throws UnknownHostException {
        long second = (System.nanoTime() - started) / SECOND;
        if (second == lastSecond) {
            return;
        }
        for (int interval : registered.keySet()) {
            if (second / interval > lastSecond / interval) {
                publishRegistered(interval);
            }
        }
        lastSecond = second;
        publishRegistry();
    }

    private void publishRegistered(int interval) throws UnknownHostException {
        int stormId = task.context.getThisTaskId();
        List<DataPoint> points = new ArrayList<>();
        Map<String, Double> gauges = new HashMap<>();
        registered.get(interval).get(stormId).forEach((name, metric) -> {
            Object value = metric.getValueAndReset();
            if (value != null) {
                points.add(new DataPoint(name, value));
                addNumbers(name, value, gauges);
            }
        });
        publish(gauges, Map.of());
        if (!points.isEmpty() && task.emitter.declares(Constants.METRICS_STREAM_ID)) {
            long now = System.currentTimeMillis() / 1000;
            TaskInfo info =
                new TaskInfo(Utils.hostname(), task.worker.port, task.component.id(), stormId, now, interval);
            task.emitUntracked(Constants.METRICS_STREAM_ID, new Values(info, points));
        }
    }

    /** Meters, timers and histograms show as their counts. */
    void publishRegistry() {
        StormMetricRegistry registry = task.worker.metrics;
        int stormId = task.context.getThisTaskId();
        Map<String, Double> gauges = new HashMap<>();
        Map<String, Long> counters = new HashMap<>();
        registry.getTaskGauges(stormId).forEach((name, gauge) -> addNumbers(name, gauge.getValue(), gauges));
        for (Map<String, ? extends Counting> kind : List.of(registry.getTaskCounters(stormId),
            registry.getTaskMeters(stormId), registry.getTaskTimers(stormId), registry.getTaskHistograms(stormId))) {
            kind.forEach((name, metric) -> counters.put(name, metric.getCount()));
        }
        publish(gauges, counters);
    }

    private static void addNumbers(String name, Object value, Map<String, Double> gauges) {
        if (value instanceof Number number && Double.isFinite(number.doubleValue())) {
            gauges.put(name, number.doubleValue());
        } else if (value instanceof Map<?, ?> parts) {
            parts.forEach((part, inner) -> addNumbers(name + "." + part, inner, gauges));
        }
    }

    private void publish(Map<String, Double> gauges, Map<String, Long> counters) {
        if (!gauges.isEmpty() || !counters.isEmpty()) {
            task.port.request("metrics", Map.of("gauges", gauges, "counters", counters));
        }
    }
}
