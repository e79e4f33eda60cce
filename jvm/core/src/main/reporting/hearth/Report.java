package hearth;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.HashMap;
import java.util.Map;

/** What a unit tells the server about itself. */
final class Report {
  private static final Map<String, String> REPORTED = new HashMap<>();
  private static final Map<Path, Map<String, String>> UNWRITTEN = new HashMap<>();
  private static final long RETRY_MILLIS = 500;

  private Report() {}

  /** Entries that were written earlier stay, unless these replace them. */
  static synchronized void write(Map<String, String> entries) {
    if (REPORTED.entrySet().containsAll(entries.entrySet())) {
      return;
    }
    REPORTED.putAll(entries);
    publish();
  }

  static synchronized void remove(String key) {
    if (REPORTED.remove(key) != null) {
      publish();
    }
  }

  /** For a JVM that goes on to stand for another unit. */
  static synchronized void forget() {
    REPORTED.clear();
  }

  private static void publish() {
    publish(Path.of(System.getenv("HEARTH_REPORT_FILE")), REPORTED);
  }

  /** A report that a full disk refuses is written once there is room, and fails neither a job nor a daemon. */
  static synchronized void publish(Path target, Map<String, String> entries) {
    if (store(target, entries)) {
      UNWRITTEN.remove(target);
    } else if (UNWRITTEN.put(target, Map.copyOf(entries)) == null) {
      Thread retries = new Thread(() -> keepTrying(target), "hearth-report");
      retries.setDaemon(true);
      retries.start();
    }
  }

  private static synchronized void keepTrying(Path target) {
    try {
      while (UNWRITTEN.containsKey(target) && !store(target, UNWRITTEN.get(target))) {
        Report.class.wait(RETRY_MILLIS);
      }
    } catch (InterruptedException | UncheckedIOException unitHasEnded) {
      // Nobody is left to read it.
    }
    UNWRITTEN.remove(target);
  }

  /** False if another try may work. */
  private static boolean store(Path target, Map<String, String> entries) {
    Path draft = target.resolveSibling(target.getFileName() + ".draft");
    try {
      Files.write(draft, Json.MAPPER.writeValueAsBytes(entries));
      Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
      return true;
    } catch (NoSuchFileException | AccessDeniedException error) {
      throw new UncheckedIOException(error);
    } catch (IOException error) {
      // Java has no class for a full disk.
      return false;
    }
  }
}
