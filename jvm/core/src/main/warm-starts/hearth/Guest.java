package hearth;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.OptionalLong;

/** A job in a {@link Resident}, and the connection to the process that stands for it. */
final class Guest {
  private static final byte STARTED = 'S';
  private static final byte FINISHED = 'F';
  private static final int KILLED = 128 + 9;

  private final Command command;
  private final long process;
  private final SocketChannel connection;
  private final Thread watcher = new Thread(this::endWithProcess, "hearth-guest");
  private volatile boolean isFinished;

  Guest(Command command, long process, SocketChannel connection) {
    this.command = command;
    this.process = process;
    this.connection = connection;
    watcher.setDaemon(true);
  }

  /** The warm-up. */
  static Guest ofNobody(Command command) {
    return new Guest(command, 0, null);
  }

  Command command() {
    return command;
  }

  OptionalLong process() {
    return connection == null ? OptionalLong.empty() : OptionalLong.of(process);
  }

  /** Until it hears this, the process may still run the job elsewhere. */
  void start() throws IOException {
    if (connection != null) {
      connection.write(ByteBuffer.wrap(new byte[] {STARTED}));
      watcher.start();
    }
  }

  /** Waits for the process to end, since a cancel that it passes on late must not reach the next job. */
  void finish() throws IOException, InterruptedException {
    if (connection != null) {
      isFinished = true;
      connection.write(ByteBuffer.wrap(new byte[] {FINISHED}));
      watcher.join();
      connection.close();
    }
  }

  private void endWithProcess() {
    try {
      connection.read(ByteBuffer.allocate(1));
    } catch (IOException reset) {
      // This says the same as the end of the stream.
    }
    if (!isFinished) {
      Runtime.getRuntime().halt(KILLED);
    }
  }
}
