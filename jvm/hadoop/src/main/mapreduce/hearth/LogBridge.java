package hearth;

import org.slf4j.bridge.SLF4JBridgeHandler;

/** Java's logging configuration in containers. It keeps the connector's records out of a task's standard error. */
public final class LogBridge {
  public LogBridge() {
    SLF4JBridgeHandler.install();
  }
}
