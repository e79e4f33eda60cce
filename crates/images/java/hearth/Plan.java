package hearth;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** What the server asks of a driver. At most one of the main jar, Python file and SQL script is set. */
record Plan(
    List<String> warnings,
    String propertiesFile,
    String examplesJar,
    String mainClass,
    String mainJar,
    String mainPython,
    Script sql,
    List<String> args,
    List<String> jars,
    List<String> pythonFiles,
    List<String> files,
    List<String> archives) {

  /** Either {@code uri} is set, or the statements are in {@code queries}. */
  record Script(String uri, List<String> queries, Map<String, String> variables) {}

  static Plan read(String path) throws IOException {
    return new ObjectMapper().readValue(new File(path), Plan.class);
  }
}
