package hearth;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.spark.paths.SparkPath;

/**
 * Has a stream know the warehouse's files that it met before the state folder was moved, which it would otherwise read
 * twice. Its checkpoint can be anywhere, so paths are changed as Spark uses them. The methods that are not private
 * stand for Spark's own.
 */
final class StreamSources {
  private static final String IN_SPARK_3 = "org.apache.spark.sql.execution.streaming.FileStreamSource";
  private static final String IN_SPARK_4 = "org.apache.spark.sql.execution.streaming.runtime.FileStreamSource";

  private static boolean isInSpark;
  private static Path clusters;
  private static Relocation relocation;

  private StreamSources() {}

  /** At the start of each job that has a metastore in the state folder. */
  static synchronized void follow(Path clustersFolder) {
    if (!isInSpark) {
      boolean isSpark3 = StreamSources.class.getResource("/" + IN_SPARK_3.replace('.', '/') + ".class") != null;
      String source = isSpark3 ? IN_SPARK_3 : IN_SPARK_4;
      Agent.redirect(source + "$SeenFilesMap", StreamSources.class, "SparkPath.urlEncoded");
      Agent.redirect(source + "$FileEntry", StreamSources.class, "SparkPath$.fromUrlString");
      isInSpark = true;
    }
    clusters = clustersFolder;
    relocation = null;
  }

  /** The name by which a file counts as seen. */
  static String urlEncoded(Object path) {
    return relocation().applyToUris(((SparkPath) path).urlEncoded());
  }

  /** Where a batch reads a file. A stream may also name another state folder, whose later files are not here. */
  static SparkPath fromUrlString(Object spark, String uri) {
    SparkPath moved = SparkPath.fromUrlString(relocation().applyToUris(uri));
    boolean isHere = !moved.urlEncoded().equals(uri) && Files.exists(Path.of(moved.toUri().getPath()));
    return isHere ? moved : SparkPath.fromUrlString(uri);
  }

  private static synchronized Relocation relocation() {
    try {
      if (relocation == null) {
        relocation = new Relocation(clusters);
      }
      return relocation;
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
