package hearth;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;

/** Replaces a table's file in one step, so that an interruption leaves the old file or the new one. */
final class Drafts {
  private Drafts() {}

  interface Content {
    void writeTo(Path draft) throws IOException;
  }

  static void replace(Path file, Content content) throws IOException {
    Path draft = file.resolveSibling("." + file.getFileName() + ".draft");
    Files.deleteIfExists(draft);
    content.writeTo(draft);
    // Delta dates its versions by their files.
    Files.setLastModifiedTime(draft, Files.getLastModifiedTime(file));
    try (FileChannel channel = FileChannel.open(draft)) {
      channel.force(true);
    }
    // Hadoop keeps a checksum beside each local file.
    for (Path checked : List.of(draft, file)) {
      Files.deleteIfExists(checked.resolveSibling("." + checked.getFileName() + ".crc"));
    }
    Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
  }
}
