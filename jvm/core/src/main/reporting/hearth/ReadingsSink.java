package hearth;

import com.codahale.metrics.Counter;
import com.codahale.metrics.Counting;
import com.codahale.metrics.Gauge;
import com.codahale.metrics.Metric;
import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.Sampling;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.spark.SparkEnv;
import org.apache.spark.metrics.sink.Sink;

/** Gives the metrics of a Spark driver or executor to {@link Readings}, as GROUP.METRIC. */
public final class ReadingsSink implements Sink {
  private final MetricRegistry registry;
  private Readings readings;

  public ReadingsSink(Properties settings, MetricRegistry registry) {
    this.registry = registry;
  }

  @Override
  public void start() {
    readings = new Readings(this::snapshot);
  }

  @Override
  public void stop() {
    if (readings != null) {
      readings.close();
    }
  }

  @Override
  public void report() {}

  private Readings.Snapshot snapshot() {
    String executor = SparkEnv.get().executorId();
    // Spark's names start with the application's namespace and the executor's id.
    String start = "." + executor + ".";
    Map<String, Number> values = new HashMap<>();
    registry.getMetrics().forEach((name, metric) -> {
      int at = name.indexOf(start);
      add(values, at < 0 ? name : name.substring(at + start.length()), metric);
    });
    return new Readings.Snapshot(executor, values);
  }

  private static void add(Map<String, Number> values, String name, Metric metric) {
    if (metric instanceof Gauge<?> gauge && gauge.getValue() instanceof Number value) {
      values.put(name, value);
    }
    if (metric instanceof Counter counter) {
      values.put(name, counter.getCount());
    }
    if (metric instanceof Counting counting) {
      values.put(name + ".count", counting.getCount());
    }
    if (metric instanceof Sampling sampling) {
      var sample = sampling.getSnapshot();
      values.put(name + ".min", sample.getMin());
      values.put(name + ".mean", sample.getMean());
      values.put(name + ".max", sample.getMax());
    }
  }
}
