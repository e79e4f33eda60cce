package org.apache.hadoop.hive.ql.util;

import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;

/**
 * Finds the file of an ADD JAR, FILE or ARCHIVE. It stands before Hive's class of this name, because Hive reads the
 * result both as a path and as a URI, which fails if the job's folder has a space in its name.
 */
public class ResourceDownloader {
  /** The job's folder, by a name that is the same as a path and as a URI. */
  private static final Path CURRENT = Path.of("/proc/self/cwd");

  private final Configuration conf;
  private final Path downloads;

  public ResourceDownloader(Configuration conf, String folder) {
    this.conf = conf;
    this.downloads = CURRENT.resolve(Path.of("").toAbsolutePath().relativize(Path.of(folder).toAbsolutePath()));
  }

  public static URI createURI(String text) throws URISyntaxException {
    return new URI(text);
  }

  public static boolean isIvyUri(String text) {
    return text.regionMatches(true, 0, "ivy:", 0, 4);
  }

  public static boolean isFileUri(String text) {
    String scheme = URI.create(text).getScheme();
    return scheme == null || scheme.equalsIgnoreCase("file");
  }

  public List<URI> resolveAndDownload(String text, boolean unused) throws URISyntaxException, IOException {
    URI source = new URI(text);
    if (isIvyUri(text)) {
      throw new IOException("Hearth does not resolve " + text + ". Put the jar in a bucket, and add it from there");
    }
    if (isFileUri(text)) {
      return List.of(source.getScheme() == null ? new URI(CURRENT.resolve(text).toString()) : source);
    }
    org.apache.hadoop.fs.Path remote = new org.apache.hadoop.fs.Path(source);
    Path copy = Files.createDirectories(downloads).resolve(remote.getName());
    if (!Files.exists(copy)) {
      FileSystem.get(source, conf).copyToLocalFile(false, remote, new org.apache.hadoop.fs.Path(copy.toUri()), true);
      copy.toFile().setExecutable(true);
    }
    return List.of(new URI(null, copy.toString(), null));
  }
}
