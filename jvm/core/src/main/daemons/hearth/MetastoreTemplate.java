package hearth;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.hive.conf.HiveConf;

/** Starts a new catalog from a copy of the engine's empty database, which is much faster than making its tables. */
final class MetastoreTemplate {
  /** In a database that has every table. */
  private static final String WHOLE = "hearth-whole-schema";

  private MetastoreTemplate() {}

  static void apply(HiveConf conf) {
    String template = conf.get("hearth.metastore.template");
    if (template == null) {
      return;
    }
    Path database = Path.of(conf.get("hearth.metastore.database"));
    if (!Files.exists(database) && Files.exists(Path.of(template))) {
      try {
        copy(Path.of(template), database);
      } catch (IOException | RuntimeException error) {
        System.err.println("The metastore starts without its template: " + error);
      }
    }
    // Otherwise each table is checked at its first use.
    if (Files.exists(database.resolve(WHOLE))) {
      conf.setBoolVar(HiveConf.ConfVars.METASTORE_AUTO_CREATE_ALL, false);
    }
  }

  private static void copy(Path template, Path database) throws IOException {
    Path draft = database.resolveSibling(database.getFileName() + ".draft");
    FileUtil.fullyDelete(draft.toFile());
    Files.createDirectories(draft.getParent());
    try (Stream<Path> files = Files.walk(template)) {
      for (Path file : files.toList()) {
        Files.copy(file, draft.resolve(template.relativize(file)));
      }
    }
    // Derby takes these files to be on the disk already.
    try (Stream<Path> files = Files.walk(draft)) {
      files.toList().parallelStream().forEach(MetastoreTemplate::sync);
    }
    Files.createFile(draft.resolve(WHOLE));
    Files.move(draft, database, StandardCopyOption.ATOMIC_MOVE);
  }

  private static void sync(Path file) {
    try (FileChannel channel = FileChannel.open(file)) {
      channel.force(true);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}
