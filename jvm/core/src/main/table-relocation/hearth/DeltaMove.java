package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.example.data.simple.SimpleGroup;
import org.apache.parquet.hadoop.ParquetFileReader;
import org.apache.parquet.hadoop.ParquetReader;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.parquet.hadoop.example.GroupReadSupport;
import org.apache.parquet.hadoop.metadata.FileMetaData;
import org.apache.parquet.hadoop.util.HadoopInputFile;
import org.apache.parquet.schema.Type;

/**
 * Rewrites the absolute paths in Delta's logs, which is how a shallow clone names its source's files. Statistics and
 * partition values are left alone, since a path there is a row's value.
 */
final class DeltaMove {
  private static final String LOG = "_delta_log";
  private static final String SIDECARS = "_sidecars";
  private static final String SIDECAR = "sidecar";
  private static final String SIZE = "sizeInBytes";
  /** The fields whose records name a file. */
  private static final Set<String> RECORDS = Set.of("add", "allFiles", "cdc", "deletionVector", "remove", SIDECAR);
  private static final List<String> PATHS = List.of("path", "pathOrInlineDv");

  private final Relocation relocation;
  private Path log;
  private boolean hasChanged;

  DeltaMove(Relocation relocation) {
    this.relocation = relocation;
  }

  /** Takes any of a warehouse's files. */
  void apply(List<Path> files) throws IOException {
    // A checkpoint holds the lengths of its sidecars, so they come first.
    for (Path file : files) {
      if (file.getParent().endsWith(Path.of(LOG, SIDECARS))) {
        rewrite(file);
      }
    }
    for (Path file : files) {
      Path folder = file.getParent();
      if (folder.endsWith(LOG) || (folder.getParent().endsWith(LOG) && !folder.endsWith(SIDECARS))) {
        rewrite(file);
      }
    }
  }

  private void rewrite(Path file) throws IOException {
    log = file.getParent().endsWith(LOG) ? file.getParent() : file.getParent().getParent();
    hasChanged = false;
    String name = file.getFileName().toString();
    if (name.endsWith(".json") || name.endsWith(".crc")) {
      lines(file);
    } else if (name.endsWith(".parquet")) {
      rows(file);
    } else if (name.equals("_last_checkpoint") && text(file).contains("\"v2Checkpoint\"")) {
      // It repeats those lengths, and is only a hint.
      Files.delete(file);
    }
  }

  private void lines(Path file) throws IOException {
    List<String> lines = new ArrayList<>();
    for (String line : text(file).lines().filter(it -> !it.isBlank()).toList()) {
      try {
        JsonNode action = Json.MAPPER.readTree(line);
        follow("", action);
        lines.add(action.toString());
      } catch (JsonProcessingException neverFinished) {
        return;
      }
    }
    if (hasChanged) {
      Drafts.replace(file, draft -> Files.write(draft, lines));
    }
  }

  private void follow(String kind, JsonNode node) throws IOException {
    if (node.isArray()) {
      for (JsonNode item : node) {
        follow(kind, item);
      }
    } else if (node instanceof ObjectNode record) {
      for (String field : PATHS) {
        if (record.path(field).isTextual()) {
          record.put(field, movedPath(record.get(field).asText()));
        }
      }
      if (kind.equals(SIDECAR)) {
        record.put(SIZE, sidecarSize(record.path("path").asText(), record.path(SIZE).asLong()));
      }
      for (String field : RECORDS) {
        follow(field, record.path(field));
      }
    }
  }

  private void rows(Path file) throws IOException {
    FileMetaData footer;
    try (var reader = ParquetFileReader.open(HadoopInputFile.fromPath(inHadoop(file), new Configuration()))) {
      footer = reader.getFileMetaData();
    } catch (RuntimeException neverFinished) {
      return;
    }
    // Most tables have no absolute path, so the first reading only looks.
    try (ParquetReader<Group> reader = open(file)) {
      for (Group row = reader.read(); row != null && !hasChanged; row = reader.read()) {
        moved(row);
      }
    }
    if (hasChanged) {
      Drafts.replace(file, draft -> copyRows(file, footer, draft));
    }
  }

  private void copyRows(Path file, FileMetaData footer, Path draft) throws IOException {
    Map<String, String> metadata = new HashMap<>(footer.getKeyValueMetaData());
    metadata.remove(ParquetWriter.OBJECT_MODEL_NAME_PROP);
    var builder = ExampleParquetWriter.builder(inHadoop(draft)).withType(footer.getSchema());
    try (ParquetReader<Group> reader = open(file);
        ParquetWriter<Group> writer = builder.withExtraMetaData(metadata).build()) {
      for (Group row = reader.read(); row != null; row = reader.read()) {
        writer.write(moved(row));
      }
    }
  }

  /** A group cannot be changed, so this makes another. */
  private Group moved(Group record) throws IOException {
    Group copy = new SimpleGroup(record.getType());
    for (int field = 0; field < record.getType().getFieldCount(); field++) {
      Type type = record.getType().getType(field);
      for (int index = 0; index < record.getFieldRepetitionCount(field); index++) {
        if (!type.isPrimitive()) {
          Group inner = record.getGroup(field, index);
          copy.add(field, RECORDS.contains(type.getName()) ? moved(inner) : inner);
        } else if (PATHS.contains(type.getName())) {
          copy.add(field, movedPath(record.getString(field, index)));
        } else if (record.getType().getName().equals(SIDECAR) && type.getName().equals(SIZE)) {
          copy.add(field, sidecarSize(record.getString("path", 0), record.getLong(field, index)));
        } else {
          copyValue(record, field, index, copy);
        }
      }
    }
    return copy;
  }

  private static void copyValue(Group record, int field, int index, Group copy) {
    switch (record.getType().getType(field).asPrimitiveType().getPrimitiveTypeName()) {
      case BOOLEAN -> copy.add(field, record.getBoolean(field, index));
      case INT32 -> copy.add(field, record.getInteger(field, index));
      case INT64 -> copy.add(field, record.getLong(field, index));
      case INT96 -> copy.add(field, record.getInt96(field, index));
      case FLOAT -> copy.add(field, record.getFloat(field, index));
      case DOUBLE -> copy.add(field, record.getDouble(field, index));
      default -> copy.add(field, record.getBinary(field, index));
    }
  }

  private String movedPath(String uri) {
    String moved = relocation.applyToUris(uri);
    hasChanged |= !moved.equals(uri);
    return moved;
  }

  private long sidecarSize(String path, long recorded) throws IOException {
    Path file = log.resolve(SIDECARS).resolve(path.substring(path.lastIndexOf('/') + 1));
    long size = Files.isRegularFile(file) ? Files.size(file) : recorded;
    hasChanged |= size != recorded;
    return size;
  }

  private static String text(Path file) throws IOException {
    return new String(Files.readAllBytes(file), UTF_8);
  }

  private static ParquetReader<Group> open(Path file) throws IOException {
    return ParquetReader.builder(new GroupReadSupport(), inHadoop(file)).build();
  }

  private static org.apache.hadoop.fs.Path inHadoop(Path file) {
    return new org.apache.hadoop.fs.Path(file.toUri());
  }
}
