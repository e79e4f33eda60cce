package hearth;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Predicate;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.YARNRunner;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;

/** How every client submits MapReduce jobs to YARN. It sees a job's settings last, after the program's own code. */
public final class MapReduce extends ClientProtocolProvider {
  private record Input(String list, URI uri) {}

  private static final List<Input> INPUTS = new CopyOnWriteArrayList<>();

  /** Why the MapReduce job that ended last failed, or null. */
  static volatile String failure;

  /** Adds a local file to the list "tmpjars", "tmpfiles" or "tmparchives" of every job that this JVM submits. */
  static void share(String list, URI uri) {
    INPUTS.add(new Input(list, uri));
  }

  @Override
  public ClientProtocol create(Configuration conf) {
    LocalHost.makeLoopback();
    Archives.limitInHadoop();
    return MRConfig.YARN_FRAMEWORK_NAME.equals(conf.get(MRConfig.FRAMEWORK_NAME)) ? new Runner(conf) : null;
  }

  @Override
  public ClientProtocol create(InetSocketAddress address, Configuration conf) {
    return create(conf);
  }

  @Override
  public void close(ClientProtocol client) throws IOException {
    ((YARNRunner) client).close();
  }

  private static final class Runner extends YARNRunner {
    private final Configuration conf;
    private final Set<JobID> ended = new LinkedHashSet<>();

    Runner(Configuration conf) {
      super(conf);
      this.conf = conf;
    }

    /** This is the last call before the job's settings and files are uploaded. */
    @Override
    public JobID getNewJobID() throws IOException, InterruptedException {
      Fit.toCluster(conf);
      for (Input input : INPUTS) {
        List<String> list = new ArrayList<>(conf.getStringCollection(input.list));
        if (list.stream().noneMatch(entry -> linkName(URI.create(entry)).equals(linkName(input.uri)))) {
          list.add(input.uri.toString().replace(",", "%2C"));
          conf.set(input.list, String.join(",", list));
        }
      }
      return super.getNewJobID();
    }

    private static String linkName(URI uri) {
      return uri.getFragment() != null ? uri.getFragment() : new Path(uri).getName();
    }

    @Override
    public ApplicationSubmissionContext createApplicationSubmissionContext(
        Configuration job, String folder, Credentials credentials) throws IOException {
      ApplicationSubmissionContext context = super.createApplicationSubmissionContext(job, folder, credentials);
      // Here and not in the job's settings, which are kept in HDFS and shown on web pages.
      Map<String, String> variables = new HashMap<>(context.getAMContainerSpec().getEnvironment());
      variables.put(WebGuard.SECRET_VARIABLE, System.getenv().getOrDefault(WebGuard.SECRET_VARIABLE, ""));
      context.getAMContainerSpec().setEnvironment(variables);
      String unit = job.get("hearth.unit");
      if (unit != null) {
        Set<String> tags = new LinkedHashSet<>(context.getApplicationTags());
        tags.add(Applications.TAG_PREFIX + unit);
        context.setApplicationTags(tags);
      }
      return context;
    }

    @Override
    public synchronized JobStatus getJobStatus(JobID job) throws IOException, InterruptedException {
      JobStatus status = super.getJobStatus(job);
      if (status != null && status.isJobComplete() && ended.add(job)) {
        failure = switch (status.getState()) {
          case SUCCEEDED -> null;
          case KILLED -> job + " was killed: " + status.getFailureInfo();
          default -> job + " failed: " + cause(job, status);
        };
      }
      return status;
    }

    /** The job's own diagnostics say only that a task failed. */
    private String cause(JobID job, JobStatus status) throws IOException, InterruptedException {
      String diagnostics = status.getFailureInfo();
      TaskCompletionEvent[] events;
      for (int from = 0; (events = getTaskCompletionEvents(job, from, 1000)).length > 0; from += events.length) {
        for (TaskCompletionEvent event : events) {
          if (event.getStatus() != TaskCompletionEvent.Status.SUCCEEDED
              && diagnostics.contains(event.getTaskAttemptId().getTaskID().toString())) {
            String[] own = getTaskDiagnostics(event.getTaskAttemptId());
            if (own.length > 0 && event.getStatus() != TaskCompletionEvent.Status.KILLED) {
              return summary(String.join("\n", own));
            }
          }
        }
      }
      return summary(diagnostics);
    }

    /** One line: the exception, its root cause, and the last words of the task's program. */
    private static String summary(String diagnostics) {
      String[] parts = diagnostics.split(TaskListener.STDERR_HEADING, 2);
      List<String> lines = messages(parts[0]);
      Predicate<String> isCause = line -> line.startsWith("Caused by: ");
      List<String> kept = new ArrayList<>(lines.stream().takeWhile(isCause.negate()).limit(6).toList());
      lines.stream().filter(isCause).reduce((outer, inner) -> inner).ifPresent(kept::add);
      if (parts.length > 1) {
        messages(parts[1]).stream()
            .filter(line -> !line.startsWith("log4j:") && kept.stream().noneMatch(known -> known.contains(line)))
            .reduce((earlier, later) -> later)
            .ifPresent(line -> kept.add("Standard error: " + line));
      }
      return String.join(" | ", kept).replaceFirst("^Error: ", "");
    }

    private static List<String> messages(String text) {
      return text.lines().filter(line -> !line.isBlank() && !line.startsWith("\t")).map(String::strip).toList();
    }
  }
}
