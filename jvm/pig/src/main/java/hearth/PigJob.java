package hearth;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.regex.Pattern;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.pig.PigException;
import org.apache.pig.PigServer;
import org.apache.pig.impl.PigContext;
import org.apache.pig.impl.io.FileLocalizer;
import org.apache.pig.impl.util.LogUtils;
import org.apache.pig.impl.util.PropertiesUtil;
import org.apache.pig.impl.util.UDFContext;
import org.apache.pig.tools.grunt.GruntParser;
import org.apache.pig.tools.parameters.ParameterSubstitutionException;
import org.apache.pig.tools.pigscript.parser.ParseException;
import org.apache.pig.tools.pigscript.parser.TokenMgrError;
import org.apache.pig.tools.pigstats.JobStats;
import org.apache.pig.tools.pigstats.PigStats;
import org.apache.pig.tools.pigstats.PigStatsUtil;
import org.apache.pig.tools.pigstats.ScriptState;

/** A Pig job's main class: runs the plan's queries as one script in Grunt. */
public final class PigJob {
  /** Ends a last statement that has no semicolon, even after a comment. Grunt skips an empty statement. */
  private static final String END = "\n;\n";
  private static final Pattern SETS_MAPREDUCE = Pattern.compile("(?i)\\bset\\s+['\"]?mapred");

  private PigJob() {}

  public static void main(String[] args) {
    LocalHost.makeLoopback();
    Launcher.run(args[0], PigJob::run);
  }

  private static void run(Plan plan, Path planFile) throws IOException {
    Inputs inputs = Inputs.of(plan, planFile);
    String script = String.join(END, Scripts.read(plan.sql(), inputs)) + END;
    TaskFailure taskFailure = TaskFailure.watch();
    try {
      PigServer pig = start(plan, script);
      for (String uri : plan.jars()) {
        pig.registerJar(inputs.fetchLibrary(uri).toString());
      }
      GruntParser grunt = new GruntParser(new StringReader(substitute(plan, script, pig.getPigContext())), pig);
      grunt.setInteractive(false);
      int failed = grunt.parseStopOnError()[1];
      if (failed > 0) {
        throw new JobError(taskFailure.explain(failedJob().orElse(failed + " of the script's MapReduce jobs failed")));
      }
    } catch (IOException | ParseException | ParameterSubstitutionException | TokenMgrError error) {
      throw new JobError(taskFailure.explain(failedJob().orElseGet(() -> describe(error))));
    } finally {
      FileLocalizer.deleteTempFiles();
    }
  }

  private static PigServer start(Plan plan, String script) throws IOException {
    Properties properties = PropertiesUtil.loadDefaultProperties();
    // For work that it runs in the driver, Pig would put MapReduce's defaults back.
    if (SETS_MAPREDUCE.matcher(script).find()) {
      properties.setProperty("pig.auto.local.enabled", "false");
    }
    UDFContext.getUDFContext().setClientSystemProps(properties);
    PigContext context = new PigContext(properties);
    ScriptState.start(context.getExecutionEngine().instantiateScriptState()).setScript(script);
    PigContext.setClassLoader(context.createCl(null));
    PigServer pig = new PigServer(context) {
      /** Scripts register the jars of Dataproc's image by their paths. */
      @Override
      public void registerJar(String name) throws IOException {
        super.registerJar(plan.imageFiles().entrySet().stream()
            .filter(file -> name.matches("(file:/*)?" + file.getKey()))
            .map(Map.Entry::getValue)
            .findFirst()
            .orElse(name));
      }
    };
    PigStatsUtil.getEmptyPigStats();
    return pig;
  }

  /** Pig's own reader of NAME=VALUE would cut a value at a space, and run what is between backquotes. */
  private static String substitute(Plan plan, String script, PigContext context)
      throws IOException, ParameterSubstitutionException {
    for (Map.Entry<String, String> variable : plan.sql().variables().entrySet()) {
      context.getPreprocessorContext().processOrdLine(variable.getKey(), variable.getValue());
    }
    return context.doParamSubstitution(new BufferedReader(new StringReader(script)));
  }

  /** Grunt's own error says only that a job failed. */
  private static Optional<String> failedJob() {
    PigStats stats = PigStats.get();
    if (stats == null) {
      return Optional.empty();
    }
    return stats.getJobGraph().getFailedJobs().stream().map(PigJob::describe).filter(Objects::nonNull).findFirst();
  }

  private static String describe(JobStats job) {
    String message = job.getErrorMessage();
    return message == null
        ? null
        : message.split("\n\\s*at ", 2)[0].replaceFirst("^[\\w.]+ExecException: ", "").strip();
  }

  /** The message that Grunt would log, less its list of every word that it knows. */
  private static String describe(Throwable error) {
    PigException own = error instanceof Exception exception ? LogUtils.getPigException(exception) : null;
    String message = own == null
        ? Objects.requireNonNullElse(ExceptionUtils.getRootCause(error).getMessage(), error.toString())
        : "ERROR " + own.getErrorCode() + ": " + own.getMessage();
    return message.split("\nWas expecting one of:", 2)[0].strip();
  }
}
