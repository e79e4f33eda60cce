package hearth;

import java.io.IOException;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.hive.beeline.ScriptedBeeLine;

/** A Hive job's main class: runs the plan's queries through Beeline. */
public final class HiveJob {
  private static final Pattern NEEDS_TRANSACTIONS = Pattern.compile("transaction manager|DbTxnManager");

  private HiveJob() {}

  public static void main(String[] args) {
    LocalHost.makeLoopback();
    Launcher.run(args[0], HiveJob::run);
  }

  private static void run(Plan plan, Path planFile) throws IOException, SQLException {
    Inputs inputs = Inputs.of(plan, planFile);
    List<String> scripts = Scripts.read(plan.sql(), inputs);
    TaskFailure taskFailure = TaskFailure.watch();
    HiveSettings.beforeServer();
    ScriptedBeeLine beeLine = new ScriptedBeeLine(
        plan.continueOnFailure(), HiveSettings::beforeStatement, message -> taskFailure.explain(withHint(message)));
    try (Connection connection = beeLine.connect()) {
      if (connection == null) {
        throw new JobError("Hive did not start: " + beeLine.failure());
      }
      for (String uri : plan.jars()) {
        // By its name alone, since Hive splits this command at spaces, which the path may have.
        prepare(connection, "ADD JAR " + inputs.fetchLibrary(uri).getFileName());
      }
      for (Map.Entry<String, String> variable : plan.sql().variables().entrySet()) {
        for (String scope : List.of("", "hivevar:")) {
          prepare(connection, "SET " + scope + variable.getKey() + "=" + variable.getValue());
        }
      }
      for (String script : scripts) {
        if (!beeLine.run(script)) {
          throw new JobError(beeLine.failure());
        }
      }
    }
  }

  /** JDBC takes the text as one command, whatever semicolons and quotation marks are in it. */
  private static void prepare(Connection connection, String command) {
    try (Statement statement = connection.createStatement()) {
      statement.execute(command);
    } catch (SQLException error) {
      throw new JobError(command + ": " + ScriptedBeeLine.describe(error));
    }
  }

  private static String withHint(String message) {
    return NEEDS_TRANSACTIONS.matcher(message).find() ? message + " (" + HiveSettings.NO_ACID + ")" : message;
  }
}
