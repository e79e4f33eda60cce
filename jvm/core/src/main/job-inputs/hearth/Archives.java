package hearth;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.commons.io.FileUtils;

/**
 * Gives {@link Unpacker} the archives that an engine would unpack itself, whichever property, option, statement or call
 * named them. The methods that are not private stand for the engines' own.
 */
final class Archives {
  /** Why the last archive could not be unpacked, or null. Hive and Pig do not pass it on. */
  static volatile String failure;

  private static boolean isInSpark;
  private static boolean isInHadoop;
  /** What this job's Spark has unpacked, by name and size. */
  private static final Set<String> SEEN = new HashSet<>();
  private static Unpacker ofJob;

  private Archives() {}

  private interface Format {
    void unpack(Unpacker unpacker, Path archive, Path folder) throws IOException;
  }

  /** At the start of each job. A driver unpacks every archive before its executors hear of it. */
  static synchronized void limitInSpark() {
    if (!isInSpark) {
      Agent.redirect("org.apache.spark.util.Utils$", Archives.class,
          "FileUtil.unZip", "FileUtil.unTar", "RunJar.unJar", "Utils$.unTarUsingJava");
      isInSpark = true;
    }
    SEEN.clear();
    ofJob = null;
  }

  /** For node managers, and for MapReduce in a driver. */
  static synchronized void limitInHadoop() {
    if (!isInHadoop) {
      Agent.redirect("org.apache.hadoop.yarn.util.FSDownload", Archives.class,
          "FileUtil.unZip", "FileUtil.unTar", "RunJar.unJar", "RunJar.unJarAndSave");
      isInHadoop = true;
    }
  }

  static void unZip(File archive, File folder) throws IOException {
    forSpark(archive, folder, Unpacker::unzip);
  }

  static void unTar(File archive, File folder) throws IOException {
    forSpark(archive, folder, Unpacker::untar);
  }

  static void unTarUsingJava(Object spark, File archive, File folder) throws IOException {
    unTar(archive, folder);
  }

  static void unJar(File archive, File folder, Pattern entries) throws IOException {
    forSpark(archive, folder, jar(entries));
  }

  static void unZip(InputStream archive, File folder) throws IOException {
    forHadoop(archive, folder, Unpacker::unzip);
  }

  static void unTar(InputStream archive, File folder, boolean isGzip) throws IOException {
    forHadoop(archive, folder, Unpacker::untar);
  }

  static void unJar(InputStream archive, File folder, Pattern entries) throws IOException {
    forHadoop(archive, folder, jar(entries));
  }

  static void unJarAndSave(InputStream archive, File folder, String name, Pattern entries) throws IOException {
    forHadoop(archive, folder, (unpacker, copy, target) -> {
      unpacker.unjar(copy, target, entries);
      Files.move(copy, target.resolve(name), StandardCopyOption.REPLACE_EXISTING);
    });
  }

  private static Format jar(Pattern entries) {
    return (unpacker, archive, folder) -> unpacker.unjar(archive, folder, entries);
  }

  /** Each context of a program unpacks its archives again, in place of the last one's, so an archive counts once. */
  private static synchronized void forSpark(File archive, File folder, Format format) throws IOException {
    Unpacker soFar = ofJob == null ? new Unpacker() : ofJob;
    boolean isNew = SEEN.add(archive.getName() + "/" + archive.length());
    // A program that goes on after a refusal starts afresh.
    ofJob = null;
    unpack(isNew ? soFar : new Unpacker(), archive.toPath(), archive.getName(), folder, format);
    ofJob = soFar;
  }

  /** A node shares what it unpacks among jobs, so each archive has the limits to itself. */
  private static void forHadoop(InputStream archive, File folder, Format format) throws IOException {
    Path copy = Files.createTempFile(Files.createDirectories(folder.toPath().getParent()), null, null);
    try {
      Files.copy(archive, copy, StandardCopyOption.REPLACE_EXISTING);
      unpack(new Unpacker(), copy, folder.getName(), folder, format);
    } finally {
      Files.deleteIfExists(copy);
    }
  }

  private static void unpack(Unpacker unpacker, Path archive, String name, File folder, Format format)
      throws IOException {
    try {
      format.unpack(unpacker, archive, Files.createDirectories(folder.toPath()));
    } catch (IOException | IllegalArgumentException error) {
      FileUtils.deleteQuietly(folder);
      String message = "Could not unpack " + name + ": " + error.getMessage();
      failure = message;
      // With no cause, so that this is the root of whatever the engine reports.
      throw new IOException(message);
    }
  }
}
