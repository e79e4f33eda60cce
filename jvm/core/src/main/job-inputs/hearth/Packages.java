package hearth;

import java.io.IOException;
import java.net.Authenticator;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.security.GeneralSecurityException;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.commons.text.StringEscapeUtils;
import org.apache.spark.util.DependencyUtils;
import scala.Option;
import scala.collection.JavaConverters;

/** Fetches {@code spark.jars.packages} with Spark's own resolver, by the user's way to Maven, one job at a time. */
final class Packages {
  /** How long a job waits for its turn at the cache, before it fetches without it. */
  private static final long TURN_MILLIS = 5000;
  private static final long POLL_MILLIS = 100;

  private Packages() {}

  /** The jars' URIs. {@code folder} is the job's own, and does not exist yet. */
  static List<String> fetch(Properties spark, Path folder) throws GeneralSecurityException, IOException {
    String packages = spark.getProperty("spark.jars.packages", "");
    if (packages.isBlank()) {
      return List.of();
    }
    MavenSettings maven = MavenSettings.read(spark.getProperty("spark.hearth.maven.settings"));
    Authority.trustSystem();
    // The proxy and the passwords are for this download, and not for the program that follows it.
    Map<String, String> proxy = maven.proxyProperties();
    proxy.keySet().removeAll(System.getProperties().keySet());
    proxy.forEach(System::setProperty);
    Authenticator.setDefault(maven.authenticator());
    try (Download download = new Download("its packages " + packages)) {
      return resolve(packages, spark, maven, Files.createDirectories(folder));
    } catch (IOException error) {
      throw new JobError("Ivy's cache cannot be used (" + error + "). Name a writable folder in spark.jars.ivy.");
    } catch (IllegalArgumentException error) {
      throw new JobError("spark.jars.packages: " + error.getMessage());
    } catch (RuntimeException error) {
      throw new JobError("spark.jars.packages could not be fetched: " + error.getMessage()
          + ". Check the coordinates and the network; ~/.m2/settings.xml names a mirror or a proxy.");
    } finally {
      Authenticator.setDefault(null);
      proxy.keySet().forEach(System::clearProperty);
    }
  }

  private static List<String> resolve(String packages, Properties spark, MavenSettings maven, Path folder)
      throws IOException {
    Path cache = Files.createDirectories(
        Path.of(spark.getProperty("spark.jars.ivy", spark.getProperty("spark.hearth.ivy")), "cache").toAbsolutePath());
    // Ivy copies the jars to a folder beside its cache. A copy that a cancel cuts short must stay with its job.
    Files.createSymbolicLink(folder.resolve("cache"), cache);
    String settings = spark.getProperty("spark.jars.ivySettings");
    if (settings == null && maven.mirrorUrl().isPresent()) {
      settings = Files.writeString(folder.resolve("ivysettings.xml"), onlyFrom(maven.mirrorUrl().get())).toString();
    }
    // Ivy rewrites files of its cache in place, even for what it has already.
    try (FileChannel lock =
        FileChannel.open(cache.resolve(".lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
      if (!takeTurn(lock)) {
        System.err.println("Another job is using the cache of packages, so these are fetched without it.");
        try {
          return runIvy(packages, spark, folder.resolve("alone"), settings);
        } catch (RuntimeException error) {
          // The cache may have what the network does not.
          System.err.println("That failed (" + error.getMessage() + "). Waiting for the cache.");
          lock.lock();
        }
      }
      return runIvy(packages, spark, folder, settings);
    }
  }

  /** False if the job that has the cache keeps it for long, as when its download has stalled. */
  private static boolean takeTurn(FileChannel lock) throws IOException {
    for (long waited = 0; lock.tryLock() == null; waited += POLL_MILLIS) {
      if (waited >= TURN_MILLIS) {
        return false;
      }
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(POLL_MILLIS));
    }
    return true;
  }

  private static List<String> runIvy(String packages, Properties spark, Path home, String settings) {
    var jars = DependencyUtils.resolveMavenDependencies(
        true,
        spark.getProperty("spark.jars.excludes"),
        packages,
        spark.getProperty("spark.jars.repositories"),
        home.toString(),
        Option.apply(settings));
    return JavaConverters.asJavaCollection(jars).stream().map(jar -> Path.of(jar).toUri().toString()).toList();
  }

  /** The cache knows each module's resolver by name, so the mirror takes the name of Spark's own. */
  private static String onlyFrom(String url) {
    return """
        <ivysettings>
          <settings defaultResolver="central"/>
          <resolvers><ibiblio name="central" m2compatible="true" root="%s"/></resolvers>
        </ivysettings>
        """.formatted(StringEscapeUtils.escapeXml10(url));
  }
}
