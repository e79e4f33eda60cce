package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.apache.commons.compress.archivers.tar.TarConstants;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class UnpackerTest {
  @TempDir Path root;
  private Path archive;
  private Path folder;

  @BeforeEach
  void makeFolder() throws IOException {
    archive = root.resolve("archive");
    folder = Files.createDirectory(root.resolve("unpacked"));
  }

  @Test
  void randomTreesComeBackFromEveryFormat() throws IOException {
    Random random = new Random(7470);
    for (int round = 0; round < 20; round++) {
      Map<String, String> tree = new TreeMap<>();
      for (int file = random.nextInt(8); file >= 0; file--) {
        String path = Samples.join(random, 4, "a/", "b c/", "é/", "long".repeat(20) + "/") + "file" + file;
        tree.put(path, Samples.join(random, 2000, "x", "\n", "\0", "ü"));
      }
      Path[] folders = new Path[3];
      for (int index = 0; index < folders.length; index++) {
        folders[index] = Files.createTempDirectory(root, null);
      }
      zip(tree);
      new Unpacker().unzip(archive, folders[0]);
      new Unpacker().unjar(archive, folders[1], Pattern.compile(".*"));
      tar(random.nextBoolean(), tree.keySet().stream().map(it -> file(it, tree.get(it))).toArray(Member[]::new));
      new Unpacker().untar(archive, folders[2]);
      for (Path unpacked : folders) {
        assertEquals(tree, contents(unpacked));
      }
    }
  }

  @Test
  void randomNamesAndLinksWriteNothingOutsideTheFolder() throws IOException {
    Random random = new Random(7471);
    Path outside = Files.createDirectory(root.resolve("outside"));
    int refused = 0;
    for (int round = 0; round < 300; round++) {
      Path parent = Files.createTempDirectory(outside, null);
      Path target = Files.createDirectory(parent.resolve("target"));
      Member[] members = new Member[3];
      for (int index = 0; index < members.length; index++) {
        String name = Samples.join(random, 2, "a/", "a/", "./", "../") + "a";
        members[index] = random.nextBoolean() ? file(name, "x") : link(name, TarConstants.LF_SYMLINK, "..");
      }
      tar(false, members);
      try {
        new Unpacker().untar(archive, target);
      } catch (IOException refusal) {
        refused++;
      }
      try (Stream<Path> beside = Files.list(parent)) {
        assertEquals(List.of(target), beside.toList());
      }
      assertFalse(Files.exists(outside.resolve("a")));
    }
    assertTrue(refused > 0 && refused < 300, "refused " + refused);
  }

  @Test
  void aTarKeepsLinksModesAndTimes() throws IOException {
    Member program = file("bin/python3", "#!");
    program.entry().setMode(0755);
    program.entry().setModTime(1_600_000_000_000L);
    tar(true, program, file("/notes", "old"), file("notes", "new"),
        link("bin/python", TarConstants.LF_SYMLINK, "python3"), link("copy", TarConstants.LF_LINK, "bin/python3"));
    new Unpacker().untar(archive, folder);

    assertEquals(Path.of("python3"), Files.readSymbolicLink(folder.resolve("bin/python")));
    assertTrue(Files.isSameFile(folder.resolve("copy"), folder.resolve("bin/python3")));
    assertTrue(Files.isExecutable(folder.resolve("copy")));
    assertFalse(Files.isExecutable(folder.resolve("notes")));
    assertEquals(1_600_000_000_000L, Files.getLastModifiedTime(folder.resolve("copy")).toMillis());
    assertEquals("new", Files.readString(folder.resolve("notes")));
  }

  @Test
  void eachBadEntryIsRefusedByName() throws IOException {
    assertTarRefused("../up would be outside", file("../up", ""));
    assertTarRefused("through the link or file link", link("link", TarConstants.LF_SYMLINK, ".."), file("link/x", ""));
    assertTarRefused("hard is a hard link to no file", link("hard", TarConstants.LF_LINK, "missing"));
    assertTarRefused("pipe is a device or a pipe", link("pipe", TarConstants.LF_FIFO, ""));
    assertTarRefused("\"both\" is both a file and a folder", file("both/x", ""), file("both", ""));
    Member annotated = file("annotated", "");
    annotated.entry().addPaxHeader("comment", "n".repeat(2 << 20));
    assertTarRefused("header is larger than the limit", annotated);
  }

  @Test
  void aJarGivesOnlyTheEntriesThatMatch() throws IOException {
    zip(Map.of("lib/a.jar", "a", "classes/B.class", "b"));
    new Unpacker().unjar(archive, folder, Pattern.compile("lib/.*"));
    assertEquals(Map.of("lib/a.jar", "a"), contents(folder));
  }

  @Test
  void theArchivesOfAJobShareTheLimitOnGrowth() throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(archive))) {
      zip.putNextEntry(new ZipEntry("zeros"));
      byte[] mebibyte = new byte[1 << 20];
      for (int count = 0; count < 129; count++) {
        zip.write(mebibyte);
      }
    }
    Unpacker unpacker = new Unpacker();
    unpacker.unzip(archive, folder);
    assertEquals(129 << 20, Files.size(folder.resolve("zeros")));
    assertRefused("200 times their size, or 256 MiB", () -> unpacker.unzip(archive, folder));
    assertTrue(Files.size(folder.resolve("zeros")) <= (256 - 129) << 20);
  }

  @Test
  void aZipWithTooManyEntriesIsRefusedBeforeAnyIsWritten() throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(new BufferedOutputStream(Files.newOutputStream(archive)))) {
      zip.setMethod(ZipOutputStream.STORED);
      for (int index = 0; index <= 250_000; index++) {
        ZipEntry entry = new ZipEntry(Integer.toString(index));
        entry.setSize(0);
        entry.setCrc(0);
        zip.putNextEntry(entry);
      }
    }
    assertRefused("limit of 250000 entries", () -> new Unpacker().unzip(archive, folder));
    assertEquals(Map.of(), contents(folder));
  }

  private record Member(TarArchiveEntry entry, byte[] content) {}

  private static Member file(String name, String content) {
    return new Member(new TarArchiveEntry(name, true), content.getBytes(UTF_8));
  }

  private static Member link(String name, byte kind, String target) {
    TarArchiveEntry entry = new TarArchiveEntry(name, kind);
    entry.setLinkName(target);
    return new Member(entry, new byte[0]);
  }

  private void tar(boolean isGzip, Member... members) throws IOException {
    OutputStream file = Files.newOutputStream(archive);
    try (var tar = new TarArchiveOutputStream(isGzip ? new GZIPOutputStream(file) : file, "UTF-8")) {
      tar.setLongFileMode(TarArchiveOutputStream.LONGFILE_POSIX);
      for (Member member : members) {
        member.entry().setSize(member.content().length);
        tar.putArchiveEntry(member.entry());
        tar.write(member.content());
        tar.closeArchiveEntry();
      }
    }
  }

  private void zip(Map<String, String> tree) throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(archive))) {
      for (var file : tree.entrySet()) {
        zip.putNextEntry(new ZipEntry(file.getKey()));
        zip.write(file.getValue().getBytes(UTF_8));
      }
    }
  }

  private void assertTarRefused(String reason, Member... members) throws IOException {
    tar(false, members);
    assertRefused(reason, () -> new Unpacker().untar(archive, folder));
  }

  private static void assertRefused(String reason, Executable unpack) {
    String message = assertThrows(IOException.class, unpack).getMessage();
    assertTrue(message.contains(reason), message);
  }

  private static Map<String, String> contents(Path top) throws IOException {
    Map<String, String> tree = new TreeMap<>();
    try (Stream<Path> paths = Files.walk(top)) {
      for (Path file : paths.filter(Files::isRegularFile).toList()) {
        tree.put(top.relativize(file).toString(), Files.readString(file));
      }
    }
    return tree;
  }
}
