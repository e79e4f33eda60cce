package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Throwables;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.Socket;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Tells the clients that are waiting why Trino cannot start. Trino itself only logs that, and exits. */
public final class TrinoStartFailure extends Handler {
  /** Java forgets a logger, and its handlers, that nothing refers to. */
  private static final Logger SERVER_LOG = Logger.getLogger("io.trino.server.Server");
  private static final int CLIENT_PATIENCE_MS = 2000;

  /** Trino replaces {@code System.err} with its log. */
  private final PrintStream standardError = System.err;

  private TrinoStartFailure() {}

  /** Runs in place of a JVM that refuses its options. The argument is what that one printed. */
  public static void main(String[] args) {
    new TrinoStartFailure().report(args[0].replaceAll("(?m)^(Error: A fatal|.* warning: ).*$", ""));
    System.exit(1);
  }

  static TrinoStartFailure watch() {
    TrinoStartFailure failure = new TrinoStartFailure();
    SERVER_LOG.addHandler(failure);
    return failure;
  }

  @Override
  public void publish(LogRecord record) {
    if (record.getLevel() != Level.SEVERE) {
      return;
    }
    if (record.getThrown() == null) {
      report(record.getMessage().replaceFirst("(?s)\nWarnings:\n.*", ""));
    } else {
      report(record.getThrown());
    }
  }

  void report(Throwable error) {
    Throwable cause = Throwables.getRootCause(error);
    report(cause.getMessage() == null ? cause.toString() : cause.getMessage());
  }

  private void report(String problem) {
    String message = "Trino could not start: " + problem.replaceAll("(\\s|={3,})+", " ").strip();
    try {
      ServerSocketChannel listener = (ServerSocketChannel) System.inheritedChannel();
      listener.configureBlocking(false);
      for (SocketChannel client; (client = listener.accept()) != null; ) {
        answer(client.socket(), message);
      }
    } catch (IOException error) {
      error.printStackTrace(standardError);
    }
    System.setErr(standardError);
    new JobError(message).print();
  }

  private static void answer(Socket client, String message) {
    try (client) {
      client.setSoTimeout(CLIENT_PATIENCE_MS);
      // The message may quote a property's value.
      String request = new String(readSome(client), UTF_8);
      String body = request.contains(TrinoAccess.secret()) ? message : "Trino could not start";
      String head = "HTTP/1.1 500 Server Error\r\nConnection: close\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n";
      client.getOutputStream().write((head + body).getBytes(UTF_8));
      client.shutdownOutput();
      // Closing with part of the request unread would discard the answer.
      client.getInputStream().transferTo(OutputStream.nullOutputStream());
    } catch (IOException error) {
      // This client has gone.
    }
  }

  private static byte[] readSome(Socket client) throws IOException {
    return client.getInputStream().readNBytes(Math.min(client.getInputStream().available(), 16 << 10));
  }

  @Override
  public void flush() {}

  @Override
  public void close() {}
}
