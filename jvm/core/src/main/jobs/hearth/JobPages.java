package hearth;

import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;

/** Tells the server where a driver's web pages are. */
final class JobPages {
  private JobPages() {}

  static void started(SparkContext context) {
    // A pod has no report file, and its port is not on the server's host.
    if (context.ui().isEmpty() || System.getenv("HEARTH_REPORT_FILE") == null) {
      return;
    }
    Report.write(Map.of("web", Integer.toString(context.ui().get().boundPort())));
    context.addSparkListener(new SparkListener() {
      /** The program may go on, and the gateway must not send the cluster's secret to the port's next user. */
      @Override
      public void onApplicationEnd(SparkListenerApplicationEnd end) {
        Report.write(Map.of("web", ""));
      }
    });
  }
}
