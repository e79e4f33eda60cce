package hearth;

import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.log4j.AppenderSkeleton;
import org.apache.log4j.Logger;
import org.apache.log4j.spi.LoggingEvent;

/** Why a MapReduce job failed. Hive and Pig say only that it did, and the local runner only logs the reason. */
final class TaskFailure extends AppenderSkeleton {
  private volatile String inThisJvm;

  static TaskFailure watch() {
    TaskFailure failure = new TaskFailure();
    Logger.getLogger("org.apache.hadoop.mapred.LocalJobRunner").addAppender(failure);
    return failure;
  }

  /** The message, and after it the task's own if one has failed since the last call. */
  String explain(String message) {
    String cause = MapReduce.failure != null ? MapReduce.failure : inThisJvm != null ? inThisJvm : Archives.failure;
    Archives.failure = null;
    MapReduce.failure = null;
    inThisJvm = null;
    return cause == null ? message : message + ": " + cause;
  }

  @Override
  protected void append(LoggingEvent event) {
    if (event.getThrowableInformation() != null) {
      inThisJvm = ExceptionUtils.getRootCauseMessage(event.getThrowableInformation().getThrowable());
    }
  }

  @Override
  public boolean requiresLayout() {
    return false;
  }

  @Override
  public void close() {}
}
