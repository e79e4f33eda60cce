package hearth;

import org.apache.spark.executor.CoarseGrainedExecutorBackend;
import org.apache.spark.executor.CoarseGrainedExecutorBackend$;

/** Spark's executor, without the exit that its main method ends with. */
final class ResidentExecutor {
  static final String MAIN = "org.apache.spark.executor.CoarseGrainedExecutorBackend";

  private ResidentExecutor() {}

  /** Returns when the driver stops the executor. An executor that fails ends the JVM itself. */
  static int run(String[] arguments) {
    CoarseGrainedExecutorBackend$ spark = CoarseGrainedExecutorBackend$.MODULE$;
    spark.run(spark.parseArguments(arguments, MAIN), (rpc, parsed, env, profile) -> new CoarseGrainedExecutorBackend(
        rpc,
        parsed.driverUrl(),
        parsed.executorId(),
        parsed.bindAddress(),
        parsed.hostname(),
        parsed.cores(),
        env,
        parsed.resourcesFileOpt(),
        profile));
    return 0;
  }
}
