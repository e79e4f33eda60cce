package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.AlignmentContext;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.WritableRpcEngine;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskAttemptListenerImpl;
import org.apache.hadoop.mapred.TaskUmbilicalProtocol;
import org.apache.hadoop.mapreduce.TypeConverter;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.v2.api.records.TaskAttemptId;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.rm.RMHeartbeatHandler;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** The application master's end of its tasks' calls. */
final class TaskListener extends TaskAttemptListenerImpl {
  /** In a failed task's diagnostics, between its exception and the end of its standard error. */
  static final String STDERR_HEADING = "\nThe task's standard error ends with:\n";

  private static final int STDERR_BYTES = 2048;

  private final AppContext context;

  TaskListener(AppContext context, JobTokenSecretManager secrets, RMHeartbeatHandler heartbeats,
      AMPreemptionPolicy preemption, byte[] spillKey) {
    super(context, secrets, heartbeats, preemption, spillKey);
    this.context = context;
  }

  @Override
  protected void startRpcServer() {
    RPC.setProtocolEngine(getConfig(), TaskUmbilicalProtocol.class, OnLoopback.class);
    super.startRpcServer();
  }

  /** A task's first question tends to overtake its own request to commit, and a no makes it sleep for a second. */
  @Override
  public boolean canCommit(TaskAttemptID attempt) throws IOException {
    for (int tries = 0; tries < 10; tries++) {
      if (super.canCommit(attempt)) {
        return true;
      }
      LockSupport.parkNanos(20_000_000);
    }
    return false;
  }

  /** A streaming program's own message is only in its task's log. */
  @Override
  public void fatalError(TaskAttemptID attempt, String message, boolean fastFail) throws IOException {
    String stderr = stderrOf(TypeConverter.toYarn(attempt));
    super.fatalError(attempt, stderr.isEmpty() ? message : message.stripTrailing() + STDERR_HEADING + stderr, fastFail);
  }

  private String stderrOf(TaskAttemptId attempt) {
    ContainerId container = context.getJob(attempt.getTaskId().getJobId()).getTask(attempt.getTaskId())
        .getAttempt(attempt).getAssignedContainerID();
    // The master's own logs are in NODES/INSTANCE/logs/APPLICATION/CONTAINER.
    File nodes = new File(System.getenv("LOG_DIRS")).getParentFile().getParentFile().getParentFile().getParentFile();
    for (File node : nodes.listFiles()) {
      File log = new File(node, "logs/" + context.getApplicationID() + "/" + container + "/stderr");
      try (RandomAccessFile file = new RandomAccessFile(log, "r")) {
        long length = file.length();
        byte[] tail = new byte[(int) Math.min(length, STDERR_BYTES)];
        file.seek(length - tail.length);
        file.readFully(tail);
        return new String(tail, UTF_8).strip();
      } catch (IOException error) {
        // The task ran on another node.
      }
    }
    return "";
  }

  @SuppressWarnings("deprecation")
  public static final class OnLoopback extends WritableRpcEngine {
    @Override
    public RPC.Server getServer(Class<?> protocol, Object instance, String host, int port, int handlers, int readers,
        int queueSize, boolean verbose, Configuration conf, SecretManager<? extends TokenIdentifier> secrets,
        String portRange, AlignmentContext alignment) throws IOException {
      // Without Kerberos, Hadoop takes a task's token and does not ask for one.
      Configuration guarded = new Configuration(conf);
      guarded.set("hadoop.security.authentication", "TOKEN");
      return super.getServer(protocol, instance, "127.0.0.1", port, handlers, readers, queueSize, verbose, guarded,
          secrets, portRange, alignment);
    }
  }
}
