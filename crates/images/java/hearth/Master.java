package hearth;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.ApplicationDescription;
import org.apache.spark.deploy.master.ApplicationInfo;
import org.apache.spark.deploy.master.ExecutorResourceDescription;
import org.apache.spark.deploy.master.WorkerInfo;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.util.SparkUncaughtExceptionHandler;
import org.apache.spark.util.Utils;
import scala.Option;
import scala.collection.JavaConverters;

/**
 * Spark's standalone master, with two additions: it reports its address and workers, and it holds each job to one
 * worker's size on each worker. Workers offer several times their size, so jobs run side by side, where the stock
 * master would let the first take everything.
 *
 * <p>The long method names are those that Scala gives to the master's private methods.
 */
public final class Master extends org.apache.spark.deploy.master.Master {
  private final int workerCores;
  private final int workerMemoryMb;
  private Map<String, String> reported = Map.of();

  private Master(RpcEnv rpc, SecurityManager security, SparkConf conf) {
    super(rpc, rpc.address(), 0, security, conf);
    workerCores = Integer.parseInt(conf.get("spark.hearth.worker.cores"));
    workerMemoryMb = Integer.parseInt(conf.get("spark.hearth.worker.memoryMb"));
  }

  /** The arguments are the port and the properties file. */
  public static void main(String[] args) {
    Thread.setDefaultUncaughtExceptionHandler(new SparkUncaughtExceptionHandler(true));
    SparkConf conf = new SparkConf();
    Utils.loadDefaultSparkProperties(conf, args[1]);
    SecurityManager security = new SecurityManager(conf, Option.empty(), SecurityManager.$lessinit$greater$default$3());
    RpcEnv rpc = RpcEnv.create(SYSTEM_NAME(), "127.0.0.1", Integer.parseInt(args[0]), conf, security, false);
    rpc.setupEndpoint(ENDPOINT_NAME(), new Master(rpc, security, conf));
    rpc.awaitTermination();
  }

  @Override
  public void onStart() {
    super.onStart();
    report();
  }

  /** Spark calls this after every change to its workers, jobs or executors. */
  @Override
  public void org$apache$spark$deploy$master$Master$$schedule() {
    super.org$apache$spark$deploy$master$Master$$schedule();
    report();
  }

  @Override
  public ApplicationInfo org$apache$spark$deploy$master$Master$$createApplication(
      ApplicationDescription description, RpcEndpointRef driver) {
    return new Job(super.org$apache$spark$deploy$master$Master$$createApplication(description, driver));
  }

  private List<WorkerInfo> liveWorkers() {
    return JavaConverters.asJavaCollection(workers()).stream().filter(WorkerInfo::isAlive).toList();
  }

  private void report() {
    // A worker gives its instance's name as the host of its web page.
    String names = liveWorkers().stream()
        .map(worker -> worker.webUiAddress().replaceAll("^\\w+://|:\\d+$", ""))
        .distinct()
        .sorted()
        .collect(Collectors.joining(","));
    long backlog = JavaConverters.asJavaCollection(apps()).stream().mapToLong(job -> ((Job) job).backlog()).sum();
    Map<String, String> report = Map.of(
        "url", rpcEnv().address().toSparkURL(),
        "port", Integer.toString(rpcEnv().address().port()),
        "workers", names,
        "backlog", Long.toString(backlog));
    if (report.equals(reported)) {
      return;
    }
    Path target = Path.of(System.getenv("HEARTH_REPORT_FILE"));
    Path draft = target.resolveSibling(target.getFileName() + ".draft");
    try {
      Files.write(draft, new ObjectMapper().writeValueAsBytes(report));
      Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    reported = report;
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
      ExecutorResourceDescription executor = getResourceDescriptionForRpId(profile);
      int perWorker = Math.min(
          workerCores / Math.max(1, (Integer) executor.coresPerExecutor().get()),
          workerMemoryMb / Math.max(1, executor.memoryMbPerExecutor()));
      return Math.min(super.getTargetExecutorNumForRPId(profile), perWorker * liveWorkers().size());
    }

    /** Executors asked for and not given. A job without dynamic allocation asks for no particular number. */
    int backlog() {
      int asked = super.getTargetExecutorNumForRPId(0);
      return asked == Integer.MAX_VALUE ? 0 : Math.max(0, asked - executors().size());
    }
  }
}
