package hearth;

import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Has the job's status say what its driver is fetching, if that takes long. */
final class Download implements AutoCloseable {
  private static final String KEY = "waiting";
  private static final long QUIET_SECONDS = 5;

  private final CountDownLatch over = new CountDownLatch(1);

  /** {@code what} follows the words "waiting for". */
  Download(String what) {
    // A pod has no report.
    if (System.getenv("HEARTH_REPORT_FILE") != null) {
      Thread watcher = new Thread(() -> watch(what), "hearth-download");
      watcher.setDaemon(true);
      watcher.start();
    }
  }

  private void watch(String what) {
    try {
      over.await(QUIET_SECONDS, TimeUnit.SECONDS);
    } catch (InterruptedException jobHasEnded) {
      return;
    }
    synchronized (this) {
      if (over.getCount() > 0) {
        Report.write(Map.of(KEY, what));
      }
    }
  }

  @Override
  public synchronized void close() {
    over.countDown();
    Report.remove(KEY);
  }
}
