package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.io.ByteArrayInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.file.CodecFactory;
import org.apache.avro.file.DataFileStream;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.example.data.simple.SimpleGroup;
import org.apache.parquet.hadoop.ParquetReader;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.example.ExampleParquetWriter;
import org.apache.parquet.hadoop.example.GroupReadSupport;
import org.apache.parquet.schema.MessageType;

/**
 * Rewrites the files in which a table names its other files by absolute path: Iceberg's metadata, Delta's log and
 * manifests, and the log of a stream's output. If it is interrupted, it can be done again.
 */
final class WarehouseMove {
  private static final Integer POSITION_DELETES = 1;
  /** Added to the name of a file whose rows cannot be rewritten, so that a query fails and shows no deleted row. */
  private static final String REFUSED = ".hearth-moves-only-parquet-delete-files";

  private final Relocation relocation;
  private final Set<Path> rewrittenDeletes = new HashSet<>();

  WarehouseMove(Relocation relocation) {
    this.relocation = relocation;
  }

  void apply(Path warehouse) throws IOException {
    if (!Files.exists(warehouse)) {
      return;
    }
    List<Path> files;
    try (Stream<Path> found = Files.find(warehouse, Integer.MAX_VALUE, (file, kind) -> kind.isRegularFile())) {
      files = found.filter(file -> !name(file).startsWith(".")).toList();
    }
    for (Path file : files) {
      if (name(file.getParent()).equals("_spark_metadata")) {
        text(file, relocation::applyToUris);
      } else if (file.toString().contains("/_symlink_format_manifest/")) {
        text(file, relocation::apply);
      } else if (isIcebergs(file, ".metadata.json")) {
        text(file, json -> relocation.apply(json, WarehouseMove::inJson));
      }
    }
    new DeltaMove(relocation).apply(files);
    // A list holds the lengths of its manifests, so they come first.
    for (String field : List.of("data_file", "manifest_path")) {
      for (Path file : files) {
        if (isIcebergs(file, ".avro")) {
          records(file, field);
        }
      }
    }
  }

  private static boolean isIcebergs(Path file, String ending) {
    return name(file.getParent()).equals("metadata") && name(file).endsWith(ending);
  }

  private static String inJson(String path) {
    return new String(JsonStringEncoder.getInstance().quoteAsString(path));
  }

  private static void text(Path file, UnaryOperator<String> change) throws IOException {
    boolean isCompressed = name(file).endsWith(".gz.metadata.json");
    String text;
    try (InputStream raw = Files.newInputStream(file)) {
      text = new String((isCompressed ? new GZIPInputStream(raw) : raw).readAllBytes(), UTF_8);
    } catch (EOFException neverFinished) {
      return;
    }
    Drafts.replace(file, draft -> {
      try (OutputStream raw = Files.newOutputStream(draft);
          OutputStream out = isCompressed ? new GZIPOutputStream(raw) : raw) {
        out.write(change.apply(text).getBytes(UTF_8));
      }
    });
  }

  /** Does nothing to a file whose records lack the field. */
  private void records(Path file, String field) throws IOException {
    List<GenericRecord> records = new ArrayList<>();
    DataFileStream<GenericRecord> reader;
    byte[] bytes = Files.readAllBytes(file);
    try {
      reader = new DataFileStream<>(new ByteArrayInputStream(bytes), new GenericDatumReader<>());
      if (reader.getSchema().getField(field) == null) {
        return;
      }
      reader.forEach(records::add);
    } catch (IOException | AvroRuntimeException neverFinished) {
      return;
    }
    Drafts.replace(file, draft -> {
      try (DataFileWriter<GenericRecord> writer = new DataFileWriter<>(new GenericDatumWriter<>())) {
        reader.getMetaKeys().stream()
            .filter(key -> !DataFileWriter.isReservedMeta(key))
            .forEach(key -> writer.setMeta(key, reader.getMeta(key)));
        writer.setCodec(CodecFactory.deflateCodec(-1)).create(reader.getSchema(), draft.toFile());
        for (GenericRecord record : records) {
          if (record.get(field) instanceof GenericRecord entry) {
            manifestEntry(entry);
          } else {
            follow(record, "manifest_path", "manifest_length");
          }
          writer.append(record);
        }
      }
    });
  }

  private void manifestEntry(GenericRecord entry) throws IOException {
    Path file = relocation.file(entry.get("file_path").toString());
    boolean namesFiles = entry.hasField("content") && POSITION_DELETES.equals(entry.get("content"));
    if (namesFiles && file != null) {
      String format = entry.get("file_format").toString();
      if (format.equalsIgnoreCase("parquet")) {
        if (Files.exists(file) && rewrittenDeletes.add(file)) {
          Drafts.replace(file, draft -> positionDeletes(file, draft));
        }
      } else if (!format.equalsIgnoreCase("puffin") && !name(file).endsWith(REFUSED)) {
        entry.put("file_path", entry.get("file_path") + REFUSED);
      }
      // These describe the old bytes, and the bounds would hide the file from a reader of the new paths.
      Stream.of("column_sizes", "lower_bounds", "upper_bounds", "split_offsets")
          .filter(entry::hasField)
          .forEach(field -> entry.put(field, null));
    }
    if (entry.hasField("referenced_data_file") && entry.get("referenced_data_file") instanceof CharSequence data) {
      entry.put("referenced_data_file", relocation.apply(data.toString()));
    }
    follow(entry, "file_path", "file_size_in_bytes");
  }

  private void follow(GenericRecord record, String path, String length) throws IOException {
    String location = record.get(path).toString();
    record.put(path, relocation.apply(location));
    Path file = relocation.file(location);
    if (file != null && Files.exists(file)) {
      record.put(length, Files.size(file));
    }
  }

  /** Each row is a data file's path and a position in it. */
  private void positionDeletes(Path file, Path draft) throws IOException {
    var source = new org.apache.hadoop.fs.Path(file.toUri());
    try (ParquetReader<Group> reader = ParquetReader.builder(new GroupReadSupport(), source).build()) {
      Group row = reader.read();
      if (row == null) {
        Files.copy(file, draft);
        return;
      }
      MessageType schema = new MessageType("table", row.getType().getType("file_path"), row.getType().getType("pos"));
      var target = new org.apache.hadoop.fs.Path(draft.toUri());
      try (ParquetWriter<Group> writer = ExampleParquetWriter.builder(target).withType(schema).build()) {
        for (; row != null; row = reader.read()) {
          String path = relocation.apply(row.getString("file_path", 0));
          writer.write(new SimpleGroup(schema).append("file_path", path).append("pos", row.getLong("pos", 0)));
        }
      }
    }
  }

  private static String name(Path file) {
    return file.getFileName().toString();
  }
}
