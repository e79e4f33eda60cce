package hearth;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FilterFileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Shows every folder that matches a pattern as one, which always exists. Spark lists the folder, remembers only the
 * names of the logs, and later asks for PATTERN/NAME.
 */
final class HistoryFolder extends FilterFileSystem {
  private final Path pattern;
  private volatile Map<String, FileStatus> logs = Map.of();
  private volatile String problem;

  HistoryFolder(FileSystem real, Path pattern) {
    super(real);
    this.pattern = pattern;
  }

  /** Why the last listing failed, or null. */
  String problem() {
    return problem;
  }

  @Override
  public FileStatus[] listStatus(Path path) throws IOException {
    if (!path.equals(pattern)) {
      return super.listStatus(real(path));
    }
    try {
      logs = findLogs();
      problem = null;
    } catch (IOException | IllegalArgumentException error) {
      // Spark would forget every application if it were told that there are none.
      problem = error.toString();
    }
    return logs.values().toArray(FileStatus[]::new);
  }

  private Map<String, FileStatus> findLogs() throws IOException {
    Map<String, FileStatus> found = new HashMap<>();
    FileStatus[] folders = fs.globStatus(pattern);
    for (FileStatus folder : folders == null ? new FileStatus[0] : folders) {
      try {
        for (FileStatus log : fs.listStatus(folder.getPath())) {
          found.put(log.getPath().getName(), log);
        }
      } catch (FileNotFoundException deleted) {
        // It went after it had matched.
      }
    }
    return found;
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    return path.equals(pattern) ? new FileStatus(0, true, 0, 0, 0, path) : super.getFileStatus(real(path));
  }

  @Override
  public FSDataInputStream open(Path path, int bufferSize) throws IOException {
    return super.open(real(path), bufferSize);
  }

  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    return super.delete(real(path), recursive);
  }

  private Path real(Path path) {
    FileStatus log = pattern.equals(path.getParent()) ? logs.get(path.getName()) : null;
    return log == null ? path : log.getPath();
  }
}
