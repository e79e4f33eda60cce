package hearth;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** A {@link Resident}'s socket. It lets one job in at a time, and tells the server whether it has one. */
final class Door {
  /** A request with no command asks the JVM to end. To refuse a request is to close its connection. */
  private record Request(long process, Command command) {}

  private final Path report = Path.of(System.getenv("HEARTH_REPORT_FILE"));
  /** The program that warms the JVM up looks for this, and then stops early. */
  private final Path wanted = Path.of("wanted").toAbsolutePath();
  private final ServerSocketChannel listener = (ServerSocketChannel) System.inheritedChannel();
  private final BlockingQueue<Guest> admitted = new LinkedBlockingQueue<>();
  private boolean isOpen = true;

  Door() throws IOException {
    Thread keeper = new Thread(this::keep, "hearth-door");
    keeper.setDaemon(true);
    keeper.start();
  }

  Optional<Guest> next(Duration wait) throws InterruptedException {
    return Optional.ofNullable(admitted.poll(wait.toMillis(), TimeUnit.MILLISECONDS));
  }

  /** The next job may come in, and wait while the last one is cleared away. */
  synchronized void reopen() {
    isOpen = true;
  }

  synchronized void announceIdle() throws IOException {
    if (isOpen) {
      try (Stream<String> status = Files.lines(Path.of("/proc/self/status"))) {
        // Pages of files, such as the class-data archive, are shared with other JVMs.
        String own = status.filter(line -> line.startsWith("RssAnon:")).findFirst().orElse("0");
        long memoryMb = Long.parseLong(own.replaceAll("\\D", "")) / 1024;
        Report.publish(report, Map.of("state", "idle", "memoryMb", Long.toString(memoryMb)));
      }
    }
  }

  synchronized void close() {
    isOpen = false;
    Report.publish(report, Map.of("state", "leaving"));
  }

  private void keep() {
    try {
      while (true) {
        SocketChannel connection = listener.accept();
        if (!admit(connection)) {
          connection.close();
        }
      }
    } catch (IOException | RuntimeException error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  private boolean admit(SocketChannel connection) throws IOException {
    Request request;
    try {
      String line = new BufferedReader(Channels.newReader(connection, StandardCharsets.UTF_8)).readLine();
      request = Json.MAPPER.readValue(line == null ? "" : line, Request.class);
    } catch (IOException callerEnded) {
      return false;
    }
    synchronized (this) {
      if (!isOpen) {
        return false;
      }
      if (request.command() == null) {
        close();
        System.exit(0);
      }
      isOpen = false;
      Report.publish(report, Map.of("state", "busy"));
    }
    Files.write(wanted, new byte[0]);
    return admitted.add(new Guest(request.command(), request.process(), connection));
  }
}
