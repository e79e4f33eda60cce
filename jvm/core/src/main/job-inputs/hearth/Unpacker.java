package hearth;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.util.Collections;
import java.util.regex.Pattern;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipEntry;
import org.apache.commons.compress.archivers.ArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.apache.commons.compress.archivers.zip.ZipArchiveEntry;
import org.apache.commons.compress.archivers.zip.ZipFile;
import org.apache.commons.io.input.ProxyInputStream;

/**
 * Unpacks one job's archives, within limits on what is really written, whatever their headers claim.
 *
 * <p>A link may point anywhere, as a packed Python environment's do, but nothing is written through one.
 */
final class Unpacker {
  private static final long MAX_BYTES = 32L << 30;
  /** Past {@link #FREE_BYTES}, archives may grow to this many times their size. Deflate can reach a thousand. */
  private static final int MAX_GROWTH = 200;
  private static final long FREE_BYTES = 256 << 20;
  private static final int MAX_ENTRIES = 250_000;
  /** The library holds a tar entry's name and attributes in memory. */
  private static final int MAX_HEADER_BYTES = 1 << 20;
  private static final int ANY_EXECUTE = 0111;

  private final byte[] buffer = new byte[64 << 10];
  private long packedBytes;
  private long bytes;
  private int entries;

  void unzip(Path archive, Path folder) throws IOException {
    packedBytes += Files.size(archive);
    // Java's own reader keeps the list of entries compact, but does not know their modes.
    try (var listing = new java.util.zip.ZipFile(archive.toFile(), StandardCharsets.ISO_8859_1)) {
      requireRoomFor(listing.size());
    }
    try (ZipFile zip = new ZipFile(archive.toFile())) {
      for (ZipArchiveEntry entry : Collections.list(zip.getEntries())) {
        Path target = prepare(folder, entry);
        if (!entry.isDirectory()) {
          try (InputStream content = zip.getInputStream(entry)) {
            write(content, target, entry, entry.getUnixMode());
          }
        }
      }
    }
  }

  /** Only the entries that match count, since a large jar may be unpacked for a few of them. */
  void unjar(Path archive, Path folder, Pattern names) throws IOException {
    packedBytes += Files.size(archive);
    try (var jar = new java.util.zip.ZipFile(archive.toFile())) {
      for (var listing = jar.entries(); listing.hasMoreElements(); ) {
        ZipEntry listed = listing.nextElement();
        if (names.matcher(listed.getName()).matches()) {
          ZipArchiveEntry entry = new ZipArchiveEntry(listed.getName());
          entry.setTime(listed.getTime());
          Path target = prepare(folder, entry);
          if (!entry.isDirectory()) {
            try (InputStream content = jar.getInputStream(listed)) {
              write(content, target, entry, 0);
            }
          }
        }
      }
    }
  }

  void untar(Path archive, Path folder) throws IOException {
    packedBytes += Files.size(archive);
    try (InputStream file = new BufferedInputStream(Files.newInputStream(archive));
        Headers headers = new Headers(isGzip(file) ? new GZIPInputStream(file, buffer.length) : file);
        TarArchiveInputStream tar = new TarArchiveInputStream(headers, "UTF-8")) {
      for (TarArchiveEntry entry; (entry = headers.next(tar)) != null; ) {
        Path target = prepare(folder, entry);
        if (entry.isSymbolicLink()) {
          Files.createSymbolicLink(target, Path.of(entry.getLinkName()));
        } else if (entry.isLink()) {
          Path original = inside(folder, entry.getLinkName());
          if (!Files.isRegularFile(original, NOFOLLOW_LINKS)) {
            throw new IOException(entry.getName() + " is a hard link to no file of the archive");
          }
          Files.createLink(target, original);
        } else if (entry.isFIFO() || entry.isBlockDevice() || entry.isCharacterDevice()) {
          throw new IOException(entry.getName() + " is a device or a pipe");
        } else if (!entry.isDirectory()) {
          write(tar, target, entry, entry.getMode());
        }
      }
    }
  }

  private static boolean isGzip(InputStream file) throws IOException {
    file.mark(2);
    int magic = file.read() | file.read() << 8;
    file.reset();
    return magic == GZIPInputStream.GZIP_MAGIC;
  }

  /** Makes the entry if it is a folder, and otherwise frees its name, since a later entry replaces an earlier one. */
  private Path prepare(Path folder, ArchiveEntry entry) throws IOException {
    countEntry();
    Path target = inside(folder, entry.getName());
    if (entry.isDirectory()) {
      makeFolder(target, entry.getName());
    } else if (target.equals(folder) || Files.isDirectory(target, NOFOLLOW_LINKS)) {
      throw new IOException("\"" + entry.getName() + "\" is both a file and a folder");
    } else {
      Files.deleteIfExists(target);
    }
    return target;
  }

  /** Makes the folders on the way. An absolute name starts at {@code folder}, as it does for tar and unzip. */
  private Path inside(Path folder, String name) throws IOException {
    Path path = folder;
    for (String part : name.split("/")) {
      if (part.equals("..")) {
        throw new IOException(name + " would be outside the archive's folder");
      }
      if (!part.isEmpty() && !part.equals(".")) {
        if (makeFolder(path, name)) {
          countEntry();
        }
        path = path.resolve(part);
      }
    }
    return path;
  }

  /** False if it is there already. */
  private static boolean makeFolder(Path path, String entryName) throws IOException {
    if (Files.isDirectory(path, NOFOLLOW_LINKS)) {
      return false;
    }
    if (Files.exists(path, NOFOLLOW_LINKS)) {
      throw new IOException(entryName + " would be written through the link or file " + path.getFileName());
    }
    Files.createDirectory(path);
    return true;
  }

  private void write(InputStream content, Path target, ArchiveEntry entry, int mode) throws IOException {
    try (OutputStream file = Files.newOutputStream(target, StandardOpenOption.CREATE_NEW)) {
      for (int count; (count = content.read(buffer)) >= 0; ) {
        countBytes(count);
        file.write(buffer, 0, count);
      }
    }
    if ((mode & ANY_EXECUTE) != 0) {
      target.toFile().setExecutable(true, false);
    }
    // Python trusts a compiled file only while its source has the same time.
    Files.setLastModifiedTime(target, FileTime.fromMillis(entry.getLastModifiedDate().getTime()));
  }

  private void countEntry() throws IOException {
    requireRoomFor(1);
    entries++;
  }

  private void requireRoomFor(long more) throws IOException {
    if (entries + more > MAX_ENTRIES) {
      throw new IOException("the job's archives have more than the limit of " + MAX_ENTRIES + " entries");
    }
  }

  private void countBytes(long count) throws IOException {
    bytes += count;
    if (bytes > MAX_BYTES) {
      throw new IOException("the job's archives expand past the limit of " + (MAX_BYTES >> 30) + " GiB");
    }
    if (bytes > FREE_BYTES && bytes > MAX_GROWTH * packedBytes) {
      throw new IOException(
          "the job's archives expand past the limit of " + MAX_GROWTH + " times their size, or "
              + (FREE_BYTES >> 20) + " MiB if that is more");
    }
  }

  /** Counts what is read between one entry's content and the next one's. */
  private final class Headers extends ProxyInputStream {
    private boolean isInHeader;
    private long headerBytes;

    Headers(InputStream source) {
      super(source);
    }

    TarArchiveEntry next(TarArchiveInputStream tar) throws IOException {
      isInHeader = true;
      headerBytes = 0;
      TarArchiveEntry entry = tar.getNextTarEntry();
      isInHeader = false;
      return entry;
    }

    /** Skipped bytes are unpacked too. */
    @Override
    public long skip(long count) throws IOException {
      return Math.max(0, read(new byte[(int) Math.min(count, 4096)]));
    }

    @Override
    protected void afterRead(int count) throws IOException {
      if (isInHeader && count > 0) {
        countBytes(count);
        headerBytes += count;
        if (headerBytes > MAX_HEADER_BYTES) {
          throw new IOException("an entry's header is larger than the limit of " + MAX_HEADER_BYTES + " bytes");
        }
      }
    }
  }
}
