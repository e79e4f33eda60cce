package hearth;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;

/** Copies a job's inputs into the driver's current folder. */
final class Inputs {
  /** Spark splits its lists of libraries at commas, and reads each entry as a URI and as a glob. */
  private static final Pattern SPECIAL_IN_LISTS = Pattern.compile("[,\\s*?\\[\\]{}\\\\#%:]");

  private final Path current = Path.of("").toAbsolutePath();
  private final Path aside;
  private final Map<String, String> imageFiles;
  private final Map<String, String> uriByName = new HashMap<>();
  private final Set<Path> files = new LinkedHashSet<>();
  private final List<URI> archives = new ArrayList<>();
  private final List<Path> archivesWithoutFolderName = new ArrayList<>();
  private final Configuration hadoop = new Configuration();
  /** Apart from Hadoop's shared ones, which keep the settings that they are first opened with. Hadoop closes these too. */
  private final Map<String, FileSystem> systems = new HashMap<>();
  /** Made at the first archive, so that a job with none loads nothing for them. */
  private Unpacker unpacker;

  private Inputs(Path aside, Map<String, String> imageFiles) {
    this.aside = aside;
    this.imageFiles = imageFiles;
  }

  /** Fetches the plan's files, and unpacks its archives. */
  static Inputs of(Plan plan, Path planFile) throws IOException {
    Inputs inputs = new Inputs(planFile.resolveSibling("inputs"), plan.imageFiles());
    for (String uri : plan.files()) {
      inputs.files.add(inputs.fetch(uri, baseName(uri)));
    }
    if (plan.namedFiles() != null) {
      for (Map.Entry<String, String> named : plan.namedFiles().entrySet()) {
        inputs.files.add(inputs.fetch(named.getValue(), named.getKey()));
      }
    }
    for (String uri : plan.archives()) {
      inputs.addArchive(uri);
    }
    return inputs;
  }

  /** Spark takes a program for Python or R by its name's ending alone. */
  Path fetchScript(String uri, String ending) throws IOException {
    String name = baseName(uri);
    return fetch(uri, name.endsWith(ending) ? name : name + ending);
  }

  Path fetchLibrary(String uri) throws IOException {
    return fetch(uri, SPECIAL_IN_LISTS.matcher(baseName(uri)).replaceAll("_"));
  }

  /** Fetches a file that the program itself has no use for. */
  Path fetchAside(String uri) throws IOException {
    Path folder = Files.createTempDirectory(Files.createDirectories(aside), null);
    return copy(uri, folder.resolve(SPECIAL_IN_LISTS.matcher(baseName(uri)).replaceAll("_")));
  }

  private void addArchive(String entry) throws IOException {
    int mark = entry.lastIndexOf('#');
    String uri = mark < 0 ? entry : entry.substring(0, mark);
    String name = mark < 0 ? baseName(uri) : entry.substring(mark + 1);
    if (!claim(name, entry)) {
      return;
    }
    if (!uri.matches("(?is).*\\.(zip|jar|tar|tgz|tar\\.gz)")) {
      throw new JobError("Archive " + uri + " must end in .zip, .jar, .tar, .tar.gz or .tgz");
    }
    Path archive = fetchAside(uri);
    // Spark serves archives by file name, and two of them may share one.
    archive = Files.move(archive, archive.resolveSibling(archives.size() + "-" + archive.getFileName()));
    Path folder = current.resolve(name);
    if (unpacker == null) {
      unpacker = new Unpacker();
    }
    try {
      if (uri.matches("(?is).*\\.(zip|jar)")) {
        unpacker.unzip(archive, folder);
      } else {
        unpacker.untar(archive, folder);
      }
      archives.add(new URI("file", null, archive.toString(), name));
    } catch (IOException | IllegalArgumentException | URISyntaxException error) {
      throw new JobError("Could not unpack " + uri + ": " + error.getMessage());
    }
    if (!Files.isDirectory(folder)) {
      throw new JobError("Could not unpack " + uri + ": it is empty, or not an archive");
    }
    if (mark < 0) {
      archivesWithoutFolderName.add(folder);
    }
  }

  /** An archive with no {@code #folder} also has its top entries in the current folder, where their names are free. */
  void linkArchiveContents() throws IOException {
    for (Path entry : looseArchiveEntries()) {
      link(entry);
    }
  }

  List<Path> looseArchiveEntries() throws IOException {
    List<Path> entries = new ArrayList<>();
    for (Path folder : archivesWithoutFolderName) {
      try (Stream<Path> listing = Files.list(folder)) {
        listing.filter(path -> !uriByName.containsKey(path.getFileName().toString()))
            .forEach(path -> entries.add(current.relativize(path)));
      }
    }
    return entries;
  }

  /** Gives an entry of a folder below the current one its own name in the current one. */
  static void link(Path entry) throws IOException {
    if (!Files.exists(entry.getFileName(), LinkOption.NOFOLLOW_LINKS)) {
      Files.createSymbolicLink(entry.getFileName(), entry);
    }
  }

  Set<Path> files() {
    return files;
  }

  /** Each has the name of its folder as its fragment. */
  List<URI> archives() {
    return archives;
  }

  private Path fetch(String uri, String name) throws IOException {
    return claim(name, uri) ? copy(uri, current.resolve(name)) : current.resolve(name);
  }

  /** False if this input has the name already. */
  private boolean claim(String name, String uri) {
    if (name.isEmpty() || name.contains("/") || name.contains("\0") || Set.of(".", "..", ".hearth").contains(name)) {
      throw new JobError("Input " + uri + " cannot be named \"" + name + "\" in the job's folder");
    }
    String earlier = uriByName.putIfAbsent(name, uri);
    if (earlier != null && !earlier.equals(uri)) {
      throw new JobError("Inputs " + earlier + " and " + uri + " would both be named " + name);
    }
    return earlier == null;
  }

  private Path copy(String uri, Path target) {
    try (Download download = new Download("its input " + uri); InputStream source = open(locate(uri))) {
      // A dependency image may have left a file of this name, which may be the source. An open file outlives its name.
      Files.copy(source, target, StandardCopyOption.REPLACE_EXISTING);
    } catch (FileNotFoundException error) {
      throw new JobError("File not found: " + uri);
    } catch (IOException | IllegalArgumentException error) {
      // The connector's own message does not say that, for one, the server could not be reached.
      Throwable cause = ExceptionUtils.getRootCause(error);
      throw new JobError("Could not read " + uri + ": " + cause.getMessage());
    }
    // As Spark does for the executors' copies.
    target.toFile().setExecutable(true);
    return target;
  }

  /** A path with no scheme is the host's if the host has it, and otherwise one of the default file system. */
  private String locate(String uri) {
    // Spark on Kubernetes spells a file in the image this way.
    String place = uri.replaceFirst("^local:", "file:");
    String path = place.replaceFirst("^file:/+", "/");
    String local = imageFiles.keySet().stream().filter(path::matches).findFirst().map(imageFiles::get).orElse(path);
    boolean isLocal = !local.matches("(?s)[a-zA-Z][a-zA-Z0-9+.-]*:/.*") && new File(local).exists();
    return isLocal ? "file:" + current.resolve(local) : place;
  }

  private InputStream open(String uri) throws IOException {
    org.apache.hadoop.fs.Path path = new org.apache.hadoop.fs.Path(uri);
    String place = path.toUri().getScheme() + "://" + path.toUri().getAuthority();
    FileSystem system = systems.get(place);
    if (system == null) {
      system = FileSystem.newInstance(path.toUri(), hadoop);
      systems.put(place, system);
    }
    if (system instanceof LocalFileSystem local) {
      // The checksum layer cannot open a name with a colon.
      system = local.getRaw();
    }
    if (system.getFileStatus(path).isDirectory()) {
      throw new IOException("it is a folder");
    }
    return system.open(path);
  }

  private static String baseName(String uri) {
    return uri.substring(uri.lastIndexOf('/') + 1);
  }
}
