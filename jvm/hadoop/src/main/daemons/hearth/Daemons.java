package hearth;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** What the JVMs of HDFS and YARN have in common. */
final class Daemons {
  private Daemons() {}

  interface Task {
    void run() throws Exception;
  }

  /** Runs a task that does not return. Any failure ends the JVM, which the server then replaces. */
  static void run(String name, Task task) {
    try {
      task.run();
    } catch (Throwable error) {
      error.printStackTrace();
      new JobError(name + " failed: " + ExceptionUtils.getRootCauseMessage(error)).print();
    }
    Runtime.getRuntime().halt(1);
  }

  /** Repeats a step in a thread of its own. The step returns the milliseconds to wait before the next. */
  static void repeat(String name, Callable<Integer> step) {
    Task forever = () -> {
      while (true) {
        Thread.sleep(step.call());
      }
    };
    new Thread(() -> run(name, forever), name).start();
  }

  /** Lets several daemons share this JVM, with guarded ports. */
  static void prepare(Configuration conf) {
    Peers.admitOnlyOwnUser();
    LocalHost.makeLoopback();
    DefaultMetricsSystem.setMiniClusterMode(true);
    conf.set("hadoop.http.filter.initializers", WebGuard.Initializer.class.getName()
        + ",org.apache.hadoop.http.lib.StaticUserWebFilter");
    conf.set("hadoop.http.staticuser.user", System.getProperty("user.name"));
  }

  /** The instances in the cluster's file of workers. */
  static List<String> workers(Path clusterFolder, boolean primaryOnly) throws IOException {
    return Files.readAllLines(clusterFolder.resolve("nodes")).stream()
        .filter(line -> !line.isBlank() && (!primaryOnly || line.endsWith(" primary")))
        .map(line -> line.split(" ")[0])
        .toList();
  }
}
