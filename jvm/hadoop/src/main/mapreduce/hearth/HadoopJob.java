package hearth;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipException;

/** A Hadoop job's main class: brings the plan's inputs into the current folder, then does what `hadoop jar` does. */
public final class HadoopJob {
  /** What `hadoop jar` adds to the class path from inside a jar. */
  private static final Pattern NESTED = Pattern.compile("(lib|classes)/.*");

  private HadoopJob() {}

  public static void main(String[] args) {
    LocalHost.makeLoopback();
    Launcher.run(args[0], HadoopJob::run);
  }

  private static void run(Plan plan, Path planFile) throws Throwable {
    Inputs inputs = Inputs.of(plan, planFile);
    List<URL> classPath = new ArrayList<>();
    List<String> args = new ArrayList<>(plan.args());
    String mainClass = plan.mainClass();
    if (plan.mainJar() != null) {
      Path jar = inputs.fetchLibrary(plan.mainJar());
      mainClass = mainClassOf(jar, plan.mainJar(), args);
      classPath.addAll(withNested(jar, plan.mainJar(), planFile));
    }
    for (String uri : plan.jars()) {
      Path jar = inputs.fetchLibrary(uri);
      classPath.addAll(withNested(jar, uri, planFile));
      MapReduce.share("tmpjars", jar.toUri());
    }
    inputs.files().forEach(file -> MapReduce.share("tmpfiles", file.toUri()));
    inputs.archives().forEach(archive -> MapReduce.share("tmparchives", archive));
    inputs.looseArchiveEntries().forEach(entry -> MapReduce.share("tmpfiles", entry.toUri()));
    inputs.linkArchiveContents();

    ClassLoader loader = new URLClassLoader(classPath.toArray(URL[]::new), HadoopJob.class.getClassLoader());
    Thread.currentThread().setContextClassLoader(loader);
    Method main = mainMethod(mainClass, loader);
    // Hadoop's programs tend to exit with no word when a MapReduce job has failed.
    Exits.watch(() -> MapReduce.failure);
    try {
      main.invoke(null, (Object) args.toArray(String[]::new));
      awaitThreads();
    } catch (InvocationTargetException error) {
      if (MapReduce.failure == null) {
        throw error.getCause();
      }
      error.getCause().printStackTrace();
      throw new JobError(MapReduce.failure);
    }
  }

  /** Under `hadoop jar`, a program lasts as long as the threads that it has started. */
  private static void awaitThreads() throws InterruptedException {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (!thread.isDaemon() && thread != Thread.currentThread()) {
        thread.join();
        awaitThreads();
        return;
      }
    }
  }

  private static String mainClassOf(Path jar, String uri, List<String> args) {
    try (JarFile file = new JarFile(jar.toFile())) {
      Manifest manifest = file.getManifest();
      String named = manifest == null ? null : manifest.getMainAttributes().getValue("Main-Class");
      if (named == null && args.isEmpty()) {
        throw new JobError(uri + " names no main class, so the first argument must");
      }
      return (named == null ? args.remove(0) : named).replace('/', '.');
    } catch (IOException error) {
      throw new JobError(uri + " is not a jar: " + error.getMessage());
    }
  }

  private static List<URL> withNested(Path jar, String uri, Path planFile) throws IOException {
    Path folder = Files.createTempDirectory(planFile.getParent(), "jar");
    try {
      new Unpacker().unjar(jar, folder, NESTED);
    } catch (ZipException error) {
      throw new JobError(uri + " is not a jar: " + error.getMessage());
    } catch (IOException error) {
      throw new JobError("Could not unpack " + uri + ": " + error.getMessage());
    }
    List<URL> entries = new ArrayList<>(List.of(jar.toUri().toURL(), folder.resolve("classes").toUri().toURL()));
    try (Stream<Path> libraries = Files.list(Files.createDirectories(folder.resolve("lib")))) {
      for (Path library : libraries.sorted().toList()) {
        entries.add(library.toUri().toURL());
      }
    }
    return entries;
  }

  private static Method mainMethod(String name, ClassLoader loader) {
    try {
      Method main = Class.forName(name, false, loader).getMethod("main", String[].class);
      main.setAccessible(true);
      return main;
    } catch (ClassNotFoundException error) {
      throw new JobError("Class " + name + " is not in the job's jars");
    } catch (NoSuchMethodException error) {
      throw new JobError("Class " + name + " has no main method");
    }
  }
}
