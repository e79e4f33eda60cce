package hearth;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchKey;
import java.nio.file.WatchService;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.ApplicationDescription;
import org.apache.spark.deploy.DeployMessages;
import org.apache.spark.deploy.ExecutorState;
import org.apache.spark.deploy.master.ApplicationInfo;
import org.apache.spark.deploy.master.ExecutorResourceDescription;
import org.apache.spark.deploy.master.WorkerInfo;
import org.apache.spark.deploy.master.WorkerState;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.util.SparkUncaughtExceptionHandler;
import org.apache.spark.util.Utils;
import scala.Enumeration;
import scala.Option;
import scala.PartialFunction;
import scala.collection.JavaConverters;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * Spark's standalone master, with three additions: it reports its address, workers and load; it decommissions the
 * workers that the server names in a file; and it holds each job to one worker's size on each worker. Workers offer
 * several times their size, so jobs run side by side, where the stock master would let the first take everything.
 *
 * <p>The long method names are those that Scala gives to the master's private methods.
 */
public final class Master extends org.apache.spark.deploy.master.Master {
  private static final String LEAVING_CHANGED = "leaving changed";

  private final Path leavingFile;
  private final int workerCores;
  private final int workerMemoryMb;

  private Master(RpcEnv rpc, SecurityManager security, SparkConf conf, Path leavingFile) {
    super(rpc, rpc.address(), 0, security, conf);
    this.leavingFile = leavingFile;
    workerCores = Integer.parseInt(conf.get("spark.hearth.worker.cores"));
    workerMemoryMb = Integer.parseInt(conf.get("spark.hearth.worker.memoryMb"));
  }

  /** The arguments are the port, the properties file and the file that names the instances that are leaving. */
  public static void main(String[] args) {
    Thread.setDefaultUncaughtExceptionHandler(new SparkUncaughtExceptionHandler(true));
    SparkConf conf = new SparkConf();
    Utils.loadDefaultSparkProperties(conf, args[1]);
    SecurityManager security = new SecurityManager(conf, Option.empty(), SecurityManager.$lessinit$greater$default$3());
    RpcEnv rpc = RpcEnv.create(SYSTEM_NAME(), "127.0.0.1", Integer.parseInt(args[0]), conf, security, false);
    Path leavingFile = Path.of(args[2]);
    try (WatchService watcher = leavingFile.getFileSystem().newWatchService()) {
      // The server renames each new version into place.
      leavingFile.getParent().register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
      RpcEndpointRef master = rpc.setupEndpoint(ENDPOINT_NAME(), new Master(rpc, security, conf, leavingFile));
      while (true) {
        WatchKey changes = watcher.take();
        changes.pollEvents();
        changes.reset();
        master.send(LEAVING_CHANGED);
      }
    } catch (IOException | InterruptedException error) {
      throw new IllegalStateException("Cannot watch " + leavingFile, error);
    }
  }

  @Override
  public void onStart() {
    super.onStart();
    report();
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receive() {
    return extended(super.receive());
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext context) {
    return extended(super.receiveAndReply(context));
  }

  /** Every change to workers, jobs or executors comes as a message, so a report after each misses none. */
  private PartialFunction<Object, BoxedUnit> extended(PartialFunction<Object, BoxedUnit> stock) {
    return new AbstractPartialFunction<>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return LEAVING_CHANGED.equals(message) || stock.isDefinedAt(message);
      }

      @Override
      public BoxedUnit apply(Object message) {
        if (LEAVING_CHANGED.equals(message)) {
          decommissionLeavers();
        } else {
          stock.apply(message);
        }
        if (message instanceof DeployMessages.ExecutorStateChanged change && ExecutorState.isFinished(change.state())) {
          // Spark forgets a decommissioned executor in its job at once, and then never in its worker.
          workersIn(WorkerState.DECOMMISSIONED())
              .forEach(worker -> worker.executors().remove(change.appId() + "/" + change.execId()));
        }
        report();
        return BoxedUnit.UNIT;
      }
    };
  }

  /** Their executors take no more tasks, and exit when they have finished those that they have. */
  private void decommissionLeavers() {
    try {
      List<String> leaving = Files.exists(leavingFile) ? Files.readAllLines(leavingFile) : List.of();
      liveWorkers().stream()
          .filter(worker -> leaving.contains(instance(worker)))
          .forEach(this::org$apache$spark$deploy$master$Master$$decommissionWorker);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  @Override
  public ApplicationInfo org$apache$spark$deploy$master$Master$$createApplication(
      ApplicationDescription description, RpcEndpointRef driver) {
    return new Job(super.org$apache$spark$deploy$master$Master$$createApplication(description, driver));
  }

  private Stream<WorkerInfo> workersIn(Enumeration.Value state) {
    return JavaConverters.asJavaCollection(workers()).stream().filter(worker -> worker.state().equals(state));
  }

  private List<WorkerInfo> liveWorkers() {
    return workersIn(WorkerState.ALIVE()).toList();
  }

  /** A worker gives its instance's name as the host of its web page. */
  private static String instance(WorkerInfo worker) {
    return worker.webUiAddress().replaceAll("^\\w+://|:\\d+$", "");
  }

  private static String instances(Stream<WorkerInfo> workers) {
    return workers.map(Master::instance).distinct().sorted().collect(Collectors.joining(","));
  }

  private String total(ToDoubleFunction<Job> workers) {
    return "" + JavaConverters.asJavaCollection(apps()).stream().map(Job.class::cast).mapToDouble(workers).sum();
  }

  private void report() {
    Map<String, String> report = new HashMap<>(Map.of(
        "url", rpcEnv().address().toSparkURL(),
        "port", Integer.toString(rpcEnv().address().port()),
        "workers", instances(liveWorkers().stream()),
        "drained", instances(workersIn(WorkerState.DECOMMISSIONED()).filter(worker -> worker.executors().isEmpty())),
        "allocated", total(Job::allocatedWorkers),
        "pending", total(Job::pendingWorkers),
        "web", Integer.toString(org$apache$spark$deploy$master$Master$$webUi().boundPort())));
    for (WorkerInfo worker : liveWorkers()) {
      report.put("web.spark-" + instance(worker), worker.webUiAddress().replaceFirst(".*:", ""));
    }
    Report.write(report);
  }

  @SuppressWarnings("serial") // Only a master with recovery serialises its jobs.
  private final class Job extends ApplicationInfo {
    Job(ApplicationInfo plain) {
      super(plain.startTime(), plain.id(), plain.desc(), plain.submitDate(), plain.driver(), Integer.MAX_VALUE);
    }

    /** A program can ask for any size in code, after the server has fitted its properties. */
    @Override
    public ExecutorResourceDescription getResourceDescriptionForRpId(int profile) {
      ExecutorResourceDescription asked = super.getResourceDescriptionForRpId(profile);
      int cores = asked.coresPerExecutor().isEmpty() ? workerCores : (Integer) asked.coresPerExecutor().get();
      return new ExecutorResourceDescription(
          Option.apply(Math.min(cores, workerCores)),
          Math.min(asked.memoryMbPerExecutor(), workerMemoryMb),
          asked.customResourcesPerExecutor().take(0).toSeq());
    }

    @Override
    public int getTargetExecutorNumForRPId(int profile) {
      return Math.min(super.getTargetExecutorNumForRPId(profile), executorsPerWorker(profile) * liveWorkers().size());
    }

    private int executorsPerWorker(int profile) {
      ExecutorResourceDescription executor = getResourceDescriptionForRpId(profile);
      return Math.min(
          workerCores / Math.max(1, (Integer) executor.coresPerExecutor().get()),
          workerMemoryMb / Math.max(1, executor.memoryMbPerExecutor()));
    }

    /** What the job holds and still wants. An idle executor that it is about to give back does not count. */
    double allocatedWorkers() {
      return Math.min(super.getTargetExecutorNumForRPId(0), executors().size()) / (double) executorsPerWorker(0);
    }

    /** What it has asked for and not been given. Without dynamic allocation it asks for no particular number. */
    double pendingWorkers() {
      int asked = super.getTargetExecutorNumForRPId(0);
      return asked == Integer.MAX_VALUE ? 0 : Math.max(0, asked - executors().size()) / (double) executorsPerWorker(0);
    }
  }
}
