package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.trino.cli.ClientOptions;
import io.trino.cli.ClientOptions.OutputFormat;
import io.trino.cli.Console;
import io.trino.cli.Trino;
import io.trino.client.ClientSession;
import io.trino.client.uri.TrinoUri;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** A Trino or Presto job's main class: runs its script through Trino's command line. */
public final class TrinoDriver {
  private TrinoDriver() {}

  /** The plan's path is followed by options of the command line. */
  public static void main(String[] args) {
    Launcher.run(args[0], (plan, planFile) -> run(plan, planFile, Arrays.copyOfRange(args, 1, args.length)));
  }

  private static void run(Plan plan, Path planFile, String[] options) throws IOException {
    Console console = new Console();
    console.clientOptions = new JobOptions(plan);
    Trino.createCommandLine(console).parseArgs(options);
    console.clientOptions.outputFormat = outputFormat(plan.outputFormat());
    console.clientOptions.ignoreErrors = plan.continueOnFailure();
    List<String> texts = Scripts.read(plan.sql(), Inputs.of(plan, planFile));
    // A text may end in a comment, and without a semicolon.
    console.clientOptions.execute = String.join("\n;", texts) + "\n";
    TrinoCommand.connect(console.clientOptions);

    Failures failures = new Failures(System.err);
    System.setErr(failures);
    try {
      if (!console.run()) {
        throw new JobError(failures.cause());
      }
    } catch (IllegalArgumentException refusal) {
      throw new JobError(refusal.getMessage());
    }
  }

  private static OutputFormat outputFormat(String name) {
    String wanted = name == null || name.isEmpty() ? "CSV" : name.toUpperCase(Locale.ROOT);
    return Stream.of(OutputFormat.values()).filter(format -> format.name().equals(wanted)).findFirst().orElseThrow(
        () -> new JobError("outputFormat must be one of " + List.of(OutputFormat.values()) + ", not '" + name + "'"));
  }

  /** As options, these would pass through a URL's syntax, in which a value cannot hold a space or a semicolon. */
  private static final class JobOptions extends ClientOptions {
    private final Plan plan;

    JobOptions(Plan plan) {
      this.plan = plan;
    }

    @Override
    public ClientSession toClientSession(TrinoUri uri) {
      return ClientSession.builder(super.toClientSession(uri))
          .properties(plan.properties())
          .clientTags(new HashSet<>(plan.clientTags()))
          .build();
    }
  }

  /** The command line says why a query failed only by printing it. */
  private static final class Failures extends PrintStream {
    private static final String FAILED_QUERY = "Query %s failed: %s%n";

    private String first;
    private int count;
    private String lastLine = "Trino's command line failed";

    Failures(PrintStream target) {
      super(target, true, UTF_8);
    }

    @Override
    public PrintStream printf(String format, Object... args) {
      if (format.equals(FAILED_QUERY) && count++ == 0) {
        first = format.formatted(args).strip();
      }
      return super.printf(format, args);
    }

    @Override
    public void println(String line) {
      // The command line colours its own errors, even where there is no terminal.
      lastLine = String.valueOf(line).replaceAll("\u001b\\[[0-9;]*m", "");
      super.println(lastLine);
    }

    String cause() {
      return count == 0 ? lastLine : count == 1 ? first : count + " queries failed. The first: " + first;
    }
  }
}
