package hearth;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.slf4j.LoggerFactory;

/** Keeps a JVM's metrics in a file for the server's /metrics, so that a scrape needs no port and waits for nobody. */
final class Readings implements AutoCloseable {
  private static final long PERIOD_SECONDS = 2;

  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor(work -> {
    Thread thread = new Thread(work, "hearth-readings");
    thread.setDaemon(true);
    return thread;
  });
  // The executors of a job have its driver's temporary folder.
  private final Path file =
      Path.of(System.getProperty("java.io.tmpdir"), "metrics", ProcessHandle.current().pid() + ".json");

  /** @param executor Spark's id for the process, if it is a driver or an executor */
  record Snapshot(String executor, Map<String, Number> values) {}

  Readings(Supplier<Snapshot> source) {
    timer.scheduleWithFixedDelay(() -> write(source), 0, PERIOD_SECONDS, TimeUnit.SECONDS);
  }

  private void write(Supplier<Snapshot> source) {
    try {
      byte[] content = new ObjectMapper().writeValueAsBytes(source.get());
      synchronized (this) {
        if (!timer.isShutdown()) {
          Path draft = Files.createDirectories(file.getParent()).resolve(file.getFileName() + ".draft");
          Files.move(Files.write(draft, content), file, StandardCopyOption.ATOMIC_MOVE);
        }
      }
    } catch (IOException | RuntimeException error) {
      // Gauges throw while Spark starts and stops. The server leaves out a file that has gone stale.
      LoggerFactory.getLogger(Readings.class).debug("Cannot write {}", file, error);
    }
  }

  @Override
  public synchronized void close() {
    timer.shutdown();
    file.toFile().delete();
  }
}
