package hearth;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/**
 * How executors learn whether their job ended cleanly, which only its driver knows. The driver locks a file of the
 * job's, and writes to it if it did. Any other end of the driver frees the lock and leaves the file empty.
 */
final class Verdict implements AutoCloseable {
  private final FileChannel file;
  private final boolean isDriver;

  private Verdict(FileChannel file, boolean isDriver) {
    this.file = file;
    this.isDriver = isDriver;
  }

  /** At the start, since the job's folder is deleted at its end. */
  static Verdict of(Command command, boolean isDriver) throws IOException {
    Path path = Path.of(command.properties().get("java.io.tmpdir")).resolveSibling("verdict");
    FileChannel file =
        FileChannel.open(path, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
    if (isDriver) {
      file.lock();
    }
    return new Verdict(file, isDriver);
  }

  /** A driver says that the job ended cleanly. An executor waits to hear whether it did. */
  boolean settle() throws IOException {
    if (isDriver) {
      try {
        file.write(ByteBuffer.allocate(1));
      } catch (IOException diskIsFull) {
        // That costs the JVMs, and must not fail a job that has succeeded.
        return false;
      }
    } else {
      file.lock(0, Long.MAX_VALUE, true);
    }
    return file.size() > 0;
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
