package hearth;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.util.StringUtils.TraditionalBinaryPrefix;

/** Cuts a MapReduce job's sizes to the cluster's largest container, with a warning for each. */
final class Fit {
  private static final List<String> MEMORY = List.of("mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb",
      "yarn.app.mapreduce.am.resource.mb");
  private static final List<String> CORES = List.of("mapreduce.map.cpu.vcores", "mapreduce.reduce.cpu.vcores",
      "yarn.app.mapreduce.am.resource.cpu-vcores");
  private static final List<String> OPTIONS = List.of("mapreduce.map.java.opts", "mapreduce.reduce.java.opts",
      "mapred.child.java.opts", "yarn.app.mapreduce.am.command-opts");
  private static final Pattern HEAP = Pattern.compile("(?<!\\S)(-Xm[xs])(\\d{1,15}[kKmMgG]?)(?!\\S)");
  private static final Pattern COLLECTOR = Pattern.compile("-XX:\\+Use\\w+GC\\b");
  private static final Set<String> WARNED = ConcurrentHashMap.newKeySet();

  private Fit() {}

  static void toCluster(Configuration conf) {
    long memoryMb = conf.getLong("hearth.container.memory-mb", Long.MAX_VALUE);
    MEMORY.forEach(key -> cut(conf, key, memoryMb));
    CORES.forEach(key -> cut(conf, key, conf.getLong("hearth.container.vcores", Long.MAX_VALUE)));
    OPTIONS.forEach(key -> cutHeap(conf, key, memoryMb / 5 * 4));
    int mapHeapMb = JobConf.parseMaximumHeapSizeMB(new JobConf(conf).getTaskJavaOpts(TaskType.MAP));
    if (mapHeapMb > 0) {
      cut(conf, "mapreduce.task.io.sort.mb", Math.max(1, mapHeapMb / 2));
    }
    // Java refuses to start with two collectors.
    if (OPTIONS.stream().anyMatch(key -> COLLECTOR.matcher(conf.get(key, "")).find())) {
      for (String key : List.of("mapreduce.admin.map.child.java.opts", "mapreduce.admin.reduce.child.java.opts",
          "yarn.app.mapreduce.am.admin-command-opts")) {
        conf.set(key, COLLECTOR.matcher(conf.get(key, "")).replaceAll(""));
      }
    }
  }

  private static void cut(Configuration conf, String key, long limit) {
    try {
      if (conf.getLong(key, 0) > limit) {
        replace(conf, key, Long.toString(limit));
      }
    } catch (NumberFormatException error) {
      throw new IllegalArgumentException(key + " must be a whole number, not '" + conf.get(key) + "'");
    }
  }

  private static void cutHeap(Configuration conf, String key, long limitMb) {
    String options = conf.get(key, "");
    String fitted = HEAP.matcher(options).replaceAll(size -> {
      boolean fits = TraditionalBinaryPrefix.string2long(size.group(2)) >> 20 <= limitMb;
      return fits ? size.group() : size.group(1) + limitMb + "m";
    });
    if (!fitted.equals(options)) {
      replace(conf, key, fitted);
    }
  }

  private static void replace(Configuration conf, String key, String value) {
    String warning = key + "=" + conf.get(key) + " does not fit this machine; using " + value + ".";
    if (WARNED.add(warning)) {
      Launcher.warn(warning);
    }
    conf.set(key, value);
  }
}
