package hearth;

import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.Shell;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.server.nodemanager.DefaultContainerExecutor;
import org.apache.hadoop.yarn.server.nodemanager.containermanager.launcher.ContainerLaunch;
import org.apache.hadoop.yarn.server.nodemanager.executor.ContainerStartContext;

/** Starts containers' processes. Unlike the stock executor, it knows which are alive. */
public final class Containers extends DefaultContainerExecutor {
  /** Each is a setting of the node manager that its containers get as a variable. */
  static final String INSTANCE = "HEARTH_INSTANCE";
  static final String SCHEDULER = "HEARTH_YARN_SCHEDULER";
  static final String HISTORY_WEB = "HEARTH_YARN_HISTORY_WEB";

  private static final Set<String> DAEMON_VARIABLES = Set.of("HEARTH_REPORT_FILE", "HEARTH_LEASE");
  private static final Set<Running> RUNNING = ConcurrentHashMap.newKeySet();

  private record Running(ApplicationId application, String instance, Process process) {}

  static boolean anyOf(ApplicationId application) {
    return RUNNING.stream().anyMatch(running -> running.application.equals(application));
  }

  static void killAllOf(ApplicationId application) {
    kill(running -> running.application.equals(application));
  }

  static void killAllOn(String instance) {
    kill(running -> running.instance.equals(instance));
  }

  private static void kill(Predicate<Running> which) {
    RUNNING.stream().filter(which).map(Running::process).forEach(process -> {
      List<ProcessHandle> descendants = process.descendants().toList();
      process.destroyForcibly();
      descendants.forEach(ProcessHandle::destroyForcibly);
    });
  }

  @Override
  public void writeLaunchEnv(OutputStream out, Map<String, String> environment, Map<Path, List<String>> resources,
      List<String> command, Path logDir, String user, LinkedHashSet<String> nmVars) throws IOException {
    // The command stands in double quotation marks, as the argument of a second shell. Java's path may have spaces.
    List<String> own = command.stream()
        .map(words -> words.replace("$JAVA_HOME/", "\\\"\\$JAVA_HOME\\\"/")
            .replace(MRJobConfig.APPLICATION_MASTER_CLASS, AppMaster.class.getName()))
        .toList();
    super.writeLaunchEnv(out, environment, resources, own, logDir, user, nmVars);
  }

  @Override
  public int launchContainer(ContainerStartContext context) throws IOException {
    ContainerId id = context.getContainer().getContainerId();
    ApplicationId application = id.getApplicationAttemptId().getApplicationId();
    java.nio.file.Path folder = local(context.getContainerWorkDir());
    java.nio.file.Path logs = java.nio.file.Path.of(context.getLogDirs().get(0), application.toString(), id.toString());
    Files.createDirectories(folder.resolve("tmp"));
    Files.createDirectories(logs);
    Files.copy(local(context.getNmPrivateTokensPath()), folder.resolve(ContainerLaunch.FINAL_CONTAINER_TOKENS_FILE));
    Files.copy(local(context.getNmPrivateContainerScriptPath()), folder.resolve(ContainerLaunch.CONTAINER_SCRIPT));
    Path pidFile = getPidFilePath(id);
    if (pidFile == null) {
      return ExitCode.TERMINATED.getExitCode();
    }

    Process process = builder(folder.toFile(), logs.resolve("launch.log").toFile()).start();
    Running running = new Running(application, getConf().get(INSTANCE), process);
    RUNNING.add(running);
    String pid = Long.toString(process.pid());
    try {
      java.nio.file.Path draft = Files.writeString(local(pidFile.suffix(".tmp")), pid);
      Files.move(draft, local(pidFile), StandardCopyOption.ATOMIC_MOVE);
      return isContainerActive(id) ? process.waitFor() : ExitCode.TERMINATED.getExitCode();
    } catch (InterruptedException error) {
      return ExitCode.TERMINATED.getExitCode();
    } finally {
      kill(running::equals);
      process.onExit().join();
      killGroup(pid);
      RUNNING.remove(running);
    }
  }

  private ProcessBuilder builder(File folder, File output) {
    List<String> command = new ArrayList<>(Shell.isSetsidAvailable ? List.of("setsid") : List.of());
    command.addAll(List.of("/bin/bash", ContainerLaunch.CONTAINER_SCRIPT));
    // This JVM's standard input is the cluster's listening socket.
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder).redirectInput(new File("/dev/null"))
        .redirectErrorStream(true).redirectOutput(output);
    builder.environment().keySet().removeAll(DAEMON_VARIABLES);
    builder.environment().put("TMPDIR", new File(folder, "tmp").toString());
    List.of(INSTANCE, SCHEDULER, HISTORY_WEB).forEach(name -> builder.environment().put(name, getConf().get(name)));
    return builder;
  }

  /** What a task started and left behind is no longer its descendant. */
  private void killGroup(String pid) {
    try {
      killContainer(pid, Signal.KILL);
    } catch (IOException error) {
      // The group is empty.
    }
  }

  private static java.nio.file.Path local(Path path) {
    return java.nio.file.Path.of(path.toUri().getPath());
  }
}
