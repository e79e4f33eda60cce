package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.util.concurrent.Uninterruptibles;
import io.trino.cli.ClientOptions;
import io.trino.cli.ClientOptions.ClientExtraCredential;
import io.trino.cli.Console;
import io.trino.cli.Trino;
import java.io.IOException;
import java.net.ConnectException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.time.Duration;
import java.util.Optional;
import picocli.CommandLine;

/** Trino's command line, connected to the cluster's server unless its arguments name another. */
public final class TrinoCommand {
  private static final String SERVER = "http://127.0.0.1:" + Integer.getInteger("hearth.trino.port");
  private static final int MAX_ATTEMPTS = 150;
  private static final Duration PAUSE = Duration.ofMillis(200);

  private TrinoCommand() {}

  public static void main(String[] args) {
    Console console = new Console();
    CommandLine line = Trino.createCommandLine(console).setExecutionStrategy(parsed -> {
      ClientOptions options = console.clientOptions;
      boolean onlyPrints = parsed.isUsageHelpRequested() || parsed.isVersionHelpRequested();
      if (!onlyPrints && options.server.isEmpty() && options.url.isEmpty()) {
        try {
          connect(options);
        } catch (JobError error) {
          System.err.println("Error: " + error.getMessage());
          return 1;
        }
      }
      return new CommandLine.RunLast().execute(parsed);
    });
    System.exit(line.execute(args));
  }

  /** Returns once the server can run queries. */
  static void connect(ClientOptions options) {
    awaitServer();
    options.server = Optional.of(SERVER);
    String process = Long.toString(ProcessHandle.current().pid());
    options.extraCredentials.add(new ClientExtraCredential(TrinoAccess.SECRET_CREDENTIAL, TrinoAccess.secret()));
    options.extraCredentials.add(new ClientExtraCredential(TrinoAccess.PROCESS_CREDENTIAL, process));
  }

  /** The first connection starts the server, which may take longer than Trino's client would wait. */
  private static void awaitServer() {
    for (int attempt = 1; ; attempt++) {
      try {
        askServer();
        return;
      } catch (IOException error) {
        // The port refuses while a server that has ended is being replaced.
        if (!(error instanceof ConnectException) || attempt == MAX_ATTEMPTS) {
          throw new JobError("Trino did not answer: " + error.getMessage());
        }
        Uninterruptibles.sleepUninterruptibly(PAUSE);
      }
    }
  }

  private static void askServer() throws IOException {
    var request = (HttpURLConnection) URI.create(SERVER + "/v1/info").toURL().openConnection(Proxy.NO_PROXY);
    request.setRequestProperty("Authorization", "Bearer " + TrinoAccess.secret());
    if (request.getResponseCode() >= HttpURLConnection.HTTP_BAD_REQUEST && request.getErrorStream() != null) {
      throw new JobError(new String(request.getErrorStream().readAllBytes(), UTF_8));
    }
    request.disconnect();
  }
}
