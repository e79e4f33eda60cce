package hearth;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.history.FsHistoryProvider;
import org.apache.spark.deploy.history.HistoryServer;
import org.apache.spark.deploy.history.HistoryServer$;
import org.apache.spark.util.Utils;

/** Spark's history server, over a {@link HistoryFolder}. The argument is the properties file. */
public final class History {
  /** After this the first page is served with the logs that have been read so far, and says how many are left. */
  private static final long FIRST_SCAN_SECONDS = 20;

  // Static, since Spark's constructor asks for the file system before a subclass has its fields.
  private static Path pattern;
  private static HistoryFolder folder;

  private History() {}

  public static void main(String[] args) {
    try {
      serve(args[0]);
    } catch (Throwable error) {
      error.printStackTrace();
      new JobError("The Spark history server could not start: " + error).print();
    }
    System.exit(1);
  }

  private static void serve(String propertiesFile) throws Exception {
    SparkConf conf = new SparkConf();
    Utils.loadDefaultSparkProperties(conf, propertiesFile);
    pattern = new Path(conf.get("spark.history.fs.logDirectory"));
    Provider provider = new Provider(conf);
    HistoryServer server = new HistoryServer(conf, provider, HistoryServer$.MODULE$.createSecurityManager(conf), 0);
    provider.start();
    server.bind();
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(FIRST_SCAN_SECONDS);
    while ((provider.getLastUpdatedTime() < 0 || provider.getEventLogsUnderProcess() > 0)
        && deadline - System.nanoTime() > 0) {
      Thread.sleep(50);
    }
    new Readings(History::memory);
    Report.write(Map.of("ready", "true", "web", Integer.toString(server.boundPort())));
    Relay.serve(server.boundPort(), server.boundPort());
  }

  private static Readings.Snapshot memory() {
    MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
    var areas = Map.of("Heap", memory.getHeapMemoryUsage(), "NonHeap", memory.getNonHeapMemoryUsage());
    Map<String, Number> values = new HashMap<>();
    areas.forEach((area, usage) -> {
      values.put("Memory." + area + "MemoryUsage.committed", usage.getCommitted());
      values.put("Memory." + area + "MemoryUsage.max", usage.getMax());
      values.put("Memory." + area + "MemoryUsage.used", usage.getUsed());
    });
    return new Readings.Snapshot("", values);
  }

  private static final class Provider extends FsHistoryProvider {
    Provider(SparkConf conf) {
      super(conf);
    }

    @Override
    public FileSystem fs() {
      if (folder == null) {
        folder = new HistoryFolder(super.fs(), pattern);
      }
      return folder;
    }

    /** The top of the first page. The cast is for Scala 2.13, where the result has a wider type. */
    @Override
    @SuppressWarnings("unchecked")
    public scala.collection.immutable.Map<String, String> getConfig() {
      String problem = folder.problem();
      return problem == null
          ? super.getConfig()
          : (scala.collection.immutable.Map<String, String>) super.getConfig().updated("Cannot be read", problem);
    }
  }
}
