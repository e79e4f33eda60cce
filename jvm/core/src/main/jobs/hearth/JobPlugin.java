package hearth;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;

/** Hearth's part in every SparkContext that a job makes. It sees the settings that the program gave in code. */
public final class JobPlugin implements SparkPlugin {
  static volatile Inputs inputs;

  @Override
  public DriverPlugin driverPlugin() {
    return new InDriver();
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return new ExecutorPlugin() {
      @Override
      public void init(PluginContext plugin, Map<String, String> archiveEntries) {
        Services.adopt();
        try {
          for (String entry : archiveEntries.values()) {
            Inputs.link(Path.of(entry));
          }
        } catch (IOException error) {
          throw new UncheckedIOException(error);
        }
      }
    };
  }

  private static final class InDriver implements DriverPlugin {
    private SparkContext context;
    private volatile ExecutorWatch executors;

    @Override
    public Map<String, String> init(SparkContext context, PluginContext plugin) {
      this.context = context;
      SqlReflection.watch();
      Services.adopt();
      if (context.master().equals("yarn")) {
        useOwnCluster(context.conf());
      }
      if (context.master().equals(context.conf().get("spark.hearth.master", ""))) {
        setAttempts(context.conf());
      }
      if (context.master().startsWith("spark://")) {
        checkRoom(context.getConf());
      }
      // One call for each, since Spark's own lists cannot hold a name with a comma.
      inputs.files().forEach(file -> context.addFile(file.toUri().toString()));
      inputs.archives().forEach(archive -> context.addArchive(archive.toString()));
      Map<String, String> archiveEntries = new HashMap<>();
      try {
        if (context.isEventLogEnabled()) {
          // Spark insists that the folder exists.
          var folder = new org.apache.hadoop.fs.Path(context.eventLogDir().get());
          folder.getFileSystem(context.hadoopConfiguration()).mkdirs(folder);
        }
        inputs.looseArchiveEntries().forEach(entry -> archiveEntries.put("e" + archiveEntries.size(), "" + entry));
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
      return archiveEntries;
    }

    /** The last hook before the program gets its context. */
    @Override
    public void registerMetrics(String applicationId, PluginContext plugin) {
      JobPages.started(context);
      if (context.master().startsWith("spark://")) {
        executors = new ExecutorWatch(context);
        executors.awaitFirst();
      }
    }

    @Override
    public void shutdown() {
      if (!context.listJars().isEmpty()) {
        Leftovers.noteForeignCode();
      }
      if (executors != null) {
        executors.close();
      }
    }

    /** Programs written for Dataproc name YARN to mean the cluster that they run on. No scheduler exists yet. */
    private static void useOwnCluster(SparkConf conf) {
      conf.setMaster(conf.get("spark.hearth.master"));
      // Spark has just made up a secret for YARN, which the cluster's master would refuse.
      Credentials credentials = new Credentials();
      byte[] secret = conf.get("spark.authenticate.secret").getBytes(StandardCharsets.UTF_8);
      credentials.addSecretKey(SecurityManager.SECRET_LOOKUP_KEY(), secret);
      try {
        UserGroupInformation.getCurrentUser().addCredentials(credentials);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }

    /** Local mode reads the number of a task's attempts from its master, and not from the property. */
    private static void setAttempts(SparkConf conf) {
      if (conf.contains("spark.task.maxFailures")) {
        int attempts = Integer.parseInt(conf.get("spark.task.maxFailures").strip());
        conf.setMaster(conf.get("spark.master").replaceFirst("^(local\\[\\d+),\\d+]$", "$1," + attempts + "]"));
      }
    }

    /** The server has fitted the submitted properties, so whatever is too large here was set in code. */
    private static void checkRoom(SparkConf conf) {
      int cores = conf.getInt("spark.hearth.worker.cores", 1);
      long memoryMb = conf.getLong("spark.hearth.worker.memoryMb", 0);
      if (conf.getInt("spark.task.cpus", 1) > cores) {
        throw new JobError("The program sets spark.task.cpus above a worker's " + cores + " cores");
      }
      for (scala.Tuple2<String, String> resource : conf.getAllWithPrefix("spark.task.resource.")) {
        throw new JobError("The program sets spark.task.resource." + resource._1() + ", and workers have none");
      }
      if (conf.getInt("spark.executor.cores", 1) > cores) {
        warnScaled(conf, "spark.executor.cores", "" + cores);
      }
      if (conf.getSizeAsMb("spark.executor.memory", "0") > memoryMb) {
        warnScaled(conf, "spark.executor.memory", memoryMb + "m");
      }
    }

    private static void warnScaled(SparkConf conf, String key, String used) {
      Launcher.warn(key + "=" + conf.get(key) + " does not fit this machine; using " + used + ".");
    }
  }
}
