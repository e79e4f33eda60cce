package hearth;

import com.codahale.metrics.Timer;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hadoop.hive.common.metrics.common.MetricsScope;
import org.apache.hadoop.hive.common.metrics.metrics2.CodahaleMetrics;
import org.apache.hadoop.hive.conf.HiveConf;

/** Gives the timers of the metastore's calls to {@link Readings}, by Google's names: GetDatabase.Mean. */
public final class MetastoreMetrics extends CodahaleMetrics {
  private static final Pattern WORD = Pattern.compile("_(.)");
  private static final double NANOS_PER_MILLI = 1e6;

  public MetastoreMetrics(HiveConf conf) {
    super(withoutReporters(conf));
    new Readings(this::snapshot);
  }

  /** Hive's own file reporter cannot replace the file that it wrote first. */
  private static HiveConf withoutReporters(HiveConf conf) {
    HiveConf copy = new HiveConf(conf);
    copy.setVar(HiveConf.ConfVars.HIVE_METRICS_REPORTER, "");
    return copy;
  }

  /** Hive's performance log times each call too, and under the same name would count it twice. */
  @Override
  public MetricsScope createScope(String name) {
    return super.createScope("logged_" + name);
  }

  private Readings.Snapshot snapshot() {
    Map<String, Number> values = new HashMap<>();
    getMetricRegistry().getTimers((name, timer) -> name.startsWith("api_")).forEach((name, timer) -> {
      String call = WORD.matcher(name.substring("api".length())).replaceAll(word -> capital(word.group(1)));
      measures(timer).forEach((measure, value) -> values.put(call + "." + measure, value));
    });
    return new Readings.Snapshot("", values);
  }

  private static String capital(String letter) {
    return Character.toString(Character.toUpperCase(letter.charAt(0)));
  }

  private static Map<String, Number> measures(Timer timer) {
    var nanos = timer.getSnapshot();
    Map<String, Number> measures = new HashMap<>(Map.of(
        "Count", timer.getCount(),
        "Min", nanos.getMin() / NANOS_PER_MILLI,
        "Mean", nanos.getMean() / NANOS_PER_MILLI,
        "Max", nanos.getMax() / NANOS_PER_MILLI,
        "StdDev", nanos.getStdDev() / NANOS_PER_MILLI,
        "MeanRate", timer.getMeanRate(),
        "OneMinuteRate", timer.getOneMinuteRate(),
        "FiveMinuteRate", timer.getFiveMinuteRate(),
        "FifteenMinuteRate", timer.getFifteenMinuteRate()));
    for (String digits : new String[] {"50", "75", "95", "98", "99", "999"}) {
      measures.put(digits + "thPercentile", nanos.getValue(Double.parseDouble("0." + digits)) / NANOS_PER_MILLI);
    }
    return measures;
  }
}
