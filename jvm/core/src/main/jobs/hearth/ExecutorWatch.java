package hearth;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;

/** Follows the executors of a context on a standalone master: waits for the first, and notices when none can come. */
final class ExecutorWatch extends SparkListener {
  private final SparkContext context;
  private final Socket toMaster = new Socket();
  private final Set<Integer> activeStages = new HashSet<>();
  private boolean isClosed;

  ExecutorWatch(SparkContext context) {
    this.context = context;
    context.addSparkListener(this);
    Thread watcher = new Thread(this::failWhenStranded, "hearth-master-watcher");
    watcher.setDaemon(true);
    watcher.start();
  }

  /** Otherwise the first executor to start runs all of a short job. Spark's own wait needs a cap on cores. */
  void awaitFirst() {
    SparkConf conf = context.getConf();
    int cores = Math.min(conf.getInt("spark.executor.cores", 1), conf.getInt("spark.hearth.worker.cores", 1));
    int wanted =
        Math.min(conf.getInt("spark.hearth.workers", 1), conf.getInt("spark.cores.max", Integer.MAX_VALUE) / cores);
    if (conf.getBoolean("spark.dynamicAllocation.enabled", false)) {
      wanted = Math.min(wanted, conf.getInt("spark.dynamicAllocation.initialExecutors", 0));
    }
    double enough = wanted * conf.getDouble("spark.scheduler.minRegisteredResourcesRatio", 1);
    await(() -> executors() >= enough, conf.getTimeAsMs("spark.scheduler.maxRegisteredResourcesWaitingTime", "30s"));
  }

  synchronized void close() {
    isClosed = true;
    notifyAll();
    try {
      toMaster.close();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  @Override
  public synchronized void onExecutorAdded(SparkListenerExecutorAdded event) {
    notifyAll();
  }

  @Override
  public synchronized void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    notifyAll();
  }

  @Override
  public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
    activeStages.add(event.stageInfo().stageId());
    notifyAll();
  }

  @Override
  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    activeStages.remove(event.stageInfo().stageId());
  }

  /** A master's successor knows nothing of this job, which would wait for executors for ever. */
  private void failWhenStranded() {
    URI master = URI.create(context.master());
    try {
      toMaster.connect(new InetSocketAddress(master.getHost(), master.getPort()));
      toMaster.getInputStream().read();
    } catch (IOException error) {
      // A refusal or a reset says the same as the end of the stream.
    }
    if (await(() -> executors() == 0 && !activeStages.isEmpty(), Long.MAX_VALUE)) {
      new JobError("The cluster's Spark master ended, and the job has no executors left").print();
      System.exit(1);
    }
  }

  /** False if the time ran out or the context stopped. */
  private synchronized boolean await(BooleanSupplier condition, long limitMs) {
    long start = System.nanoTime();
    while (!isClosed && !context.isStopped()) {
      long leftMs = limitMs - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
      if (condition.getAsBoolean()) {
        return true;
      }
      if (leftMs <= 0) {
        break;
      }
      try {
        wait(leftMs);
      } catch (InterruptedException interrupted) {
        Thread.currentThread().interrupt();
        break;
      }
    }
    return false;
  }

  private int executors() {
    return context.getExecutorIds().size();
  }
}
