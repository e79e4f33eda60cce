package hearth;

import com.google.cloud.hadoop.fs.gcs.GhfsInstrumentation;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.logging.LogManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.ClientContext;
import org.apache.hadoop.metrics2.MetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.logging.log4j.core.LoggerContext;
import org.apache.spark.SparkEnv;
import org.apache.spark.deploy.SparkHadoopUtil$;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.datasources.FileStatusCache$;
import org.apache.spark.sql.execution.streaming.state.StateStore$;
import org.apache.spark.sql.internal.SharedState$;
import org.apache.spark.util.ShutdownHookManager$;
import org.apache.spark.util.SignalUtils$;
import org.apache.spark.util.SparkShutdownHookManager;
import org.apache.spark.util.Utils$;
import py4j.GatewayServer;

/** What Spark, Hadoop and their loggers keep for the life of a JVM, which they take to be the life of a job. */
final class SparkState {
  /** Those that Hadoop's own classes add as they load. */
  private static final String USUAL_RESOURCE = "(core|hdfs|hdfs-rbf|mapred|yarn)-(default|site)\\.xml";

  /** Threads that outlast a context's Python tasks or an HDFS client, until they are interrupted. */
  private static final String HOUSEKEEPER =
      "(Idle Worker Monitor for |LeaseRenewer:|org\\.apache\\.hadoop\\.hdfs\\.PeerCache@).*";

  private static final long DRAIN_MS = 5000;

  private SparkState() {}

  /** Once the job's system properties are set. */
  static void begin() throws IOException {
    LoggerContext.getContext(false).setConfigLocation(new File(System.getProperty("log4j2.configurationFile")).toURI());
    LogManager.getLogManager().readConfiguration();
    // Py4J does this as it loads.
    GatewayServer.turnLoggingOff();
  }

  /** Does what the end of the JVM would have: stops the context, and closes what is being written. */
  static void end() throws IOException {
    SparkShutdownHookManager hooks = Hidden.get(ShutdownHookManager$.MODULE$, "shutdownHooks");
    hooks.runAll();
    Hidden.set(hooks, "shuttingDown", false);
    StateStore$.MODULE$.stop();
    FileSystem.closeAll();
  }

  /** Spark does not wait for the thread that copies a program's output. The program's processes must have ended. */
  static void drainOutput() throws InterruptedException {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().equals("redirect output")) {
        thread.join(DRAIN_MS);
      }
    }
  }

  static void forget() throws ClassNotFoundException {
    Report.forget();
    JobPlugin.inputs = null;

    SparkEnv.set(null);
    SparkSession.clearDefaultSession();
    FileStatusCache$.MODULE$.resetForTesting();
    Utils$.MODULE$.clearLocalRootDirs();
    Hidden.set(Utils$.MODULE$, "cachedLocalDir", "");
    // This marks a lazy value, which holds the first job's Hadoop settings, as not computed.
    Hidden.set(SparkHadoopUtil$.MODULE$, "bitmap$0", (byte) 0);
    forgetSignalActions();
    // These files go with the job's folder.
    Hidden.<scala.collection.mutable.HashSet<?>>get(ShutdownHookManager$.MODULE$, "shutdownDeletePaths").clear();
    Hidden.<Collection<?>>get(Class.forName("java.io.DeleteOnExitHook"), "files").clear();

    // The handler of gs:// URLs has a job's token.
    Hidden.set(SharedState$.MODULE$, "fsUrlStreamHandlerFactoryInitialized", false);
    Hidden.set(URL.class, "factory", null);
    Hidden.<Map<?, ?>>get(URL.class, "handlers").clear();

    Services.forget();
    UserGroupInformation.reset();
    FileSystem.clearStatistics();
    stopConnectorMetrics();
    Hidden.<Map<?, ?>>get(ClientContext.class, "CACHES").clear();
    stopHousekeepers();
    Hidden.<List<String>>get(Configuration.class, "defaultResources").removeIf(name -> !name.matches(USUAL_RESOURCE));
  }

  /** The connector registers metrics for each file system, and leaves them when that is closed. */
  private static void stopConnectorMetrics() {
    MetricsSystem metrics = Hidden.get(GhfsInstrumentation.class, "metricsSystem");
    if (metrics != null) {
      metrics.shutdown();
      Hidden.set(GhfsInstrumentation.class, "metricsSystem", null);
    }
  }

  private static void stopHousekeepers() {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (thread.getName().matches(HOUSEKEEPER)) {
        thread.setUncaughtExceptionHandler((ended, interruption) -> {});
        thread.interrupt();
      }
    }
  }

  /** Each executor adds an action for the signal to decommission. */
  private static void forgetSignalActions() {
    scala.collection.mutable.HashMap<String, Object> handlers = Hidden.get(SignalUtils$.MODULE$, "handlers");
    if (handlers.contains("PWR")) {
      Hidden.<List<?>>get(handlers.apply("PWR"), "actions").clear();
    }
  }
}
