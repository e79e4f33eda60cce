package hearth;

import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/**
 * What sets one job's JVM apart from a {@link Resident}.
 *
 * @param properties system properties
 * @param folders the folders of settings on the job's class path
 */
record Command(
    String workDir,
    Map<String, String> environment,
    Map<String, String> properties,
    List<String> folders,
    String main,
    List<String> arguments) {

  static Command read(File file) throws IOException {
    return Json.MAPPER.readValue(file, Command.class);
  }
}
