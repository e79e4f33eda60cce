package hearth;

import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/**
 * What the server asks of a driver. One of the main class, jar, Python file, R file and SQL script is set.
 *
 * @param clustersFolder the part of the state folder that has the warehouses, or null if the job has none there
 * @param imageFiles from a regular expression for a path of Dataproc's image to the file that stands for it
 */
record Plan(
    List<String> warnings,
    String propertiesFile,
    String clustersFolder,
    Map<String, String> imageFiles,
    String mainClass,
    String mainJar,
    String mainPython,
    String mainR,
    Script sql,
    List<String> args,
    List<String> jars,
    List<String> pythonFiles,
    List<String> files,
    Map<String, String> namedFiles,
    List<String> archives,
    Map<String, String> properties,
    boolean continueOnFailure,
    String outputFormat,
    List<String> clientTags) {

  /** Either {@code uri} is set, or the statements are in {@code queries}. */
  record Script(String uri, List<String> queries, Map<String, String> variables) {}

  static Plan read(String path) throws IOException {
    return Json.MAPPER.readValue(new File(path), Plan.class);
  }
}
