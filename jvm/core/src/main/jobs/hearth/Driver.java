package hearth;

import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.spark.deploy.SparkSubmit;

/** A job's main class: brings the plan's inputs into the current folder, then submits the program in this JVM. */
public final class Driver {
  private static final String PYTHON_RUNNER = "run_program.py";
  private static final String EXPLAINED = "explained";

  private Driver() {}

  public static void main(String[] args) {
    Launcher.run(args[0], Driver::submit);
  }

  /** For a JVM that may go on. */
  static int run(String planFile) {
    return Launcher.exitCodeOf(planFile, Driver::submit);
  }

  private static void submit(Plan plan, Path planFile) throws GeneralSecurityException, IOException {
    Archives.limitInSpark();
    if (plan.clustersFolder() != null) {
      StreamSources.follow(Path.of(plan.clustersFolder()));
    }
    List<String> arguments = submitArguments(plan, planFile);
    if (plan.mainPython() == null && plan.mainR() == null) {
      Exits.watch(() -> null);
    } else {
      Exits.watchScript(planFile.resolveSibling(EXPLAINED));
    }
    // The program's own arguments may have this word too, which only costs a JVM.
    if (arguments.contains("--jars") || plan.mainJar() != null || plan.mainClass() != null) {
      Leftovers.noteForeignCode();
    }
    SparkSubmit.main(arguments.toArray(String[]::new));
  }

  private static List<String> submitArguments(Plan plan, Path planFile) throws GeneralSecurityException, IOException {
    Properties properties = new Properties();
    try (Reader reader = Files.newBufferedReader(Path.of(plan.propertiesFile()))) {
      properties.load(reader);
    }
    // Before any other connection, since Java reads some settings of proxies only once.
    List<String> packages = Packages.fetch(properties, planFile.resolveSibling("packages"));
    Inputs inputs = Inputs.of(plan, planFile);

    // With the empty list, Spark does not fetch the packages again.
    List<String> arguments = new ArrayList<>(List.of("--properties-file", plan.propertiesFile(), "--packages", ""));
    addList(arguments, "--jars", fetch(plan.jars(), inputs), properties.getProperty("spark.jars"), packages);
    // A package's jar may have Python modules in it, as Delta's has.
    List<String> modules = plan.mainPython() == null ? List.of() : packages;
    String pyFiles = properties.getProperty("spark.submit.pyFiles");
    addList(arguments, "--py-files", fetch(plan.pythonFiles(), inputs), pyFiles, modules);
    if (plan.sql() != null) {
      arguments.addAll(List.of("--class", Sql.class.getName(), "spark-internal", planFile.toString()));
    } else {
      if (plan.mainPython() != null) {
        Path runner = planFile.resolveSibling(PYTHON_RUNNER);
        try (InputStream source = Driver.class.getResourceAsStream("/" + PYTHON_RUNNER)) {
          Files.copy(source, runner, StandardCopyOption.REPLACE_EXISTING);
        }
        Path script = inputs.fetchScript(plan.mainPython(), ".py");
        arguments.addAll(List.of(runner.toUri().toString(), "" + planFile.resolveSibling(EXPLAINED), "" + script));
      } else if (plan.mainR() != null) {
        RHome.create(properties);
        arguments.add(inputs.fetchScript(plan.mainR(), ".R").toUri().toString());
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

  private static List<String> fetch(List<String> uris, Inputs inputs) throws IOException {
    List<String> copies = new ArrayList<>();
    for (String uri : uris) {
      copies.add(inputs.fetchLibrary(uri).toUri().toString());
    }
    return copies;
  }

  /** Spark's option replaces the property of the same meaning, so the option has to carry every list. */
  private static void addList(
      List<String> arguments, String option, List<String> own, String fromProperty, List<String> packages) {
    List<String> libraries = new ArrayList<>(own);
    if (fromProperty != null && !fromProperty.isBlank()) {
      libraries.add(fromProperty);
    }
    libraries.addAll(packages);
    if (!libraries.isEmpty()) {
      arguments.addAll(List.of(option, String.join(",", libraries.stream().distinct().toList())));
    }
  }
}
