package hearth;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.CookieHandler;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.security.Security;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TimeZone;
import java.util.stream.Stream;

/** What a process has one of, and each job must have its own of: output, folders, environment and Java's defaults. */
final class Surroundings {
  private final Path home = Path.of("").toAbsolutePath();
  /** Java reads the name of its temporary folder once, so this is a link. */
  private final Path temporary = Path.of(System.getProperty("java.io.tmpdir"));
  /** Java resolves the links in its class path once, so this is a folder of links. */
  private final Path settings = home.resolve("conf");

  private final FileOutputStream log = new FileOutputStream("/proc/self/fd/1", true);
  private final PrintStream out = System.out;
  private final PrintStream err = System.err;
  private final Map<String, String> environment = Map.copyOf(System.getenv());
  private final Properties properties = (Properties) System.getProperties().clone();
  private final Locale locale = Locale.getDefault();
  private final Map<Object, Object> security = Map.copyOf(securityProperties());

  Surroundings() throws IOException, ClassNotFoundException {
    // These read it at their first use, which would otherwise be in a job, whose own folder goes when it ends.
    Class.forName("java.io.File$TempDirectory");
    Class.forName("java.nio.file.TempFileHelper");
  }

  /** At the level of descriptors, which native code and child processes write to. */
  void enterOutput(long process) {
    for (int descriptor : List.of(1, 2)) {
      try (FileOutputStream theirs = new FileOutputStream("/proc/" + process + "/fd/" + descriptor, true)) {
        redirect(descriptor, theirs);
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  void leaveOutput() throws IOException {
    List.of(System.out, System.err, out, err).forEach(PrintStream::flush);
    System.setOut(out);
    System.setErr(err);
    redirect(1, log);
    redirect(2, log);
  }

  void enter(Command command) throws IOException {
    Files.deleteIfExists(temporary);
    Files.createSymbolicLink(temporary, Path.of(command.properties().get("java.io.tmpdir")));
    linkSettings(command.folders());
    setEnvironment(command.environment());
    System.getProperties().putAll(command.properties());
    String classPath = properties.getProperty("java.class.path");
    String jars = classPath.substring(0, classPath.lastIndexOf(':'));
    System.setProperty("java.class.path", jars + ":" + String.join(":", command.folders()));
    changeFolder(command.workDir());
  }

  void leave() {
    System.getProperties().keySet().retainAll(properties.keySet());
    System.getProperties().putAll(properties);
    setEnvironment(environment);
    changeFolder(home.toString());
    Locale.setDefault(locale);
    TimeZone.setDefault(null);
    securityProperties().keySet().retainAll(security.keySet());
    securityProperties().putAll(security);
    CookieHandler.setDefault(null);
    Thread.setDefaultUncaughtExceptionHandler(null);
  }

  private static void redirect(int descriptor, FileOutputStream target) throws IOException {
    Libc.call("dup2", Hidden.<Integer>get(target.getFD(), "fd"), descriptor);
  }

  private void linkSettings(List<String> folders) throws IOException {
    for (Path link : entries(settings)) {
      Files.delete(link);
    }
    for (String folder : folders) {
      for (Path file : entries(Path.of(folder))) {
        Path link = settings.resolve(file.getFileName());
        if (!Files.exists(link, LinkOption.NOFOLLOW_LINKS)) {
          Files.createSymbolicLink(link, file);
        }
      }
    }
  }

  private static List<Path> entries(Path folder) throws IOException {
    try (Stream<Path> listing = Files.list(folder)) {
      return listing.toList();
    }
  }

  /** Java has a copy of the environment. A child process gets the copy if it is changed for it, and else the original. */
  private static void setEnvironment(Map<String, String> wanted) {
    Map<String, String> copy = Hidden.get(System.getenv(), "m");
    for (String name : Set.copyOf(copy.keySet())) {
      if (!wanted.containsKey(name)) {
        copy.remove(name);
        Libc.call("unsetenv", name);
      }
    }
    wanted.forEach((name, value) -> {
      if (!value.equals(copy.put(name, value))) {
        Libc.call("setenv", name, value, 1);
      }
    });
  }

  /** Each of Java's two file systems has its own note of the current folder. */
  private static void changeFolder(String folder) {
    Libc.call("chdir", folder);
    System.setProperty("user.dir", folder);
    Hidden.set(Hidden.get(File.class, Runtime.version().feature() == 17 ? "fs" : "FS"), "userDir", folder);
    Hidden.set(FileSystems.getDefault(), "defaultDirectory", folder.getBytes(StandardCharsets.UTF_8));
  }

  private static Properties securityProperties() {
    return Hidden.get(Security.class, "props");
  }
}
