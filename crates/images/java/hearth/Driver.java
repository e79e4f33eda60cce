package hearth;

import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.spark.deploy.SparkSubmit;

/** A job's main class: brings the plan's inputs into the current folder, then submits the program in this JVM. */
public final class Driver {
  private Driver() {}

  public static void main(String[] args) {
    int exitCode = 1;
    try {
      Plan plan = Plan.read(args[0]);
      plan.warnings().forEach(Driver::warn);
      SparkSubmit.main(submitArguments(plan, Path.of(args[0])).toArray(String[]::new));
      exitCode = 0;
    } catch (JobError error) {
      error.print();
    } catch (Throwable error) {
      Thread.currentThread().getThreadGroup().uncaughtException(Thread.currentThread(), error);
    }
    // A thread that the program left behind must not keep the job running.
    System.exit(exitCode);
  }

  static void warn(String warning) {
    System.err.println("WARNING: " + warning);
  }

  private static List<String> submitArguments(Plan plan, Path planFile) throws IOException {
    Inputs inputs = new Inputs(planFile.resolveSibling("inputs"), plan.examplesJar());
    for (String uri : plan.files()) {
      inputs.addFile(uri);
    }
    for (String uri : plan.archives()) {
      inputs.addArchive(uri);
    }
    Properties properties = new Properties();
    try (Reader reader = Files.newBufferedReader(Path.of(plan.propertiesFile()))) {
      properties.load(reader);
    }

    List<String> arguments = new ArrayList<>(List.of("--properties-file", plan.propertiesFile()));
    addLibraries(arguments, "--jars", plan.jars(), properties.getProperty("spark.jars"), inputs);
    addLibraries(arguments, "--py-files", plan.pythonFiles(), properties.getProperty("spark.submit.pyFiles"), inputs);
    if (plan.sql() != null) {
      arguments.addAll(List.of("--class", Sql.class.getName(), "spark-internal", planFile.toString()));
      if (plan.sql().uri() != null) {
        arguments.add(inputs.fetchAside(plan.sql().uri()).toString());
      }
    } else {
      if (plan.mainPython() != null) {
        arguments.add(inputs.fetchScript(plan.mainPython()).toUri().toString());
      } else if (plan.mainJar() != null) {
        arguments.add(inputs.fetchLibrary(plan.mainJar()).toUri().toString());
      } else {
        arguments.addAll(List.of("--class", plan.mainClass(), "spark-internal"));
      }
      arguments.addAll(plan.args());
    }
    inputs.linkArchiveContents();
    JobPlugin.inputs = inputs;
    return arguments;
  }

  /** Spark's option replaces the property of the same meaning, so the option has to carry both lists. */
  private static void addLibraries(
      List<String> arguments, String option, List<String> uris, String fromProperty, Inputs inputs)
      throws IOException {
    List<String> libraries = new ArrayList<>();
    for (String uri : uris) {
      libraries.add(inputs.fetchLibrary(uri).toUri().toString());
    }
    if (fromProperty != null && !fromProperty.isBlank()) {
      libraries.add(fromProperty);
    }
    if (!libraries.isEmpty()) {
      arguments.addAll(List.of(option, String.join(",", libraries.stream().distinct().toList())));
    }
  }
}
