package hearth;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/**
 * Spark looks for SparkR under its home, so an R job has a home of its own, made of links. Its library is also where
 * {@code install.packages} writes, which keeps that out of the engine cache.
 */
final class RHome {
  private RHome() {}

  static void create(Properties spark) throws IOException {
    String sparkR = spark.getProperty("spark.hearth.r.package");
    if (sparkR.contains(" ")) {
      throw new JobError("R cannot run from a path that has a space. Set HEARTH_CACHE_DIR to one that has none.");
    }
    Path home = Path.of(System.getenv("SPARK_HOME"));
    Path library = Files.createDirectories(home.resolve("R/lib"));
    Files.createSymbolicLink(library.resolve("SparkR"), Path.of(sparkR));
    Path original = Path.of(spark.getProperty("spark.hearth.r.sparkHome"));
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(original, entry -> !entry.endsWith("R"))) {
      for (Path entry : entries) {
        Files.createSymbolicLink(home.resolve(entry.getFileName()), entry);
      }
    }
  }
}
