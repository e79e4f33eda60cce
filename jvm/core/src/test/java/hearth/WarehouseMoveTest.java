package hearth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import org.apache.avro.Schema;
import org.apache.avro.SchemaBuilder;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.file.DataFileWriter;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WarehouseMoveTest {
  private static final String OLD = "file:/old/clusters/c1/warehouse";

  @TempDir Path root;
  private Path warehouse;

  @BeforeEach
  void makeWarehouse() throws IOException {
    warehouse = Files.createDirectories(root.resolve("clusters/c1/warehouse"));
  }

  @Test
  void deltasLogFollowsItsFilesButNotItsRowsValues() throws IOException {
    String action = "{\"add\":{\"path\":\"%s/t/0.parquet\",\"partitionValues\":{\"path\":\"%s/value\"}}}\n";
    Path log = write("clone/_delta_log/0.json", action.formatted(OLD, OLD));
    Path checksum = write("clone/_delta_log/.0.json.crc", "stale");
    Files.setLastModifiedTime(log, FileTime.fromMillis(1_600_000_000_000L));
    move();

    assertEquals(action.formatted("file:" + warehouse, OLD), Files.readString(log));
    assertEquals(1_600_000_000_000L, Files.getLastModifiedTime(log).toMillis());
    assertFalse(Files.exists(checksum));
  }

  @Test
  void dataAndUnfinishedLogsStayAsTheyAre() throws IOException {
    String unfinished = "{\"add\":{\"path\":\"" + OLD + "/t/0.parq";
    Path log = write("t/_delta_log/1.json", unfinished);
    Path data = write("t/part-0.json", OLD + "/t");
    move();

    assertEquals(unfinished, Files.readString(log));
    assertEquals(OLD + "/t", Files.readString(data));
  }

  @Test
  void icebergsMetadataFollowsItsManifestsWithTheirLengths() throws IOException {
    Path metadata = write("t/metadata/v1.metadata.json", "{\"location\":\"" + OLD + "/t\"}");
    Path manifest = write("t/metadata/manifest", "x".repeat(123));
    Path list = manifest.resolveSibling("snap-1.avro");
    Schema schema = SchemaBuilder.record("manifest_file").fields()
        .requiredString("manifest_path").requiredLong("manifest_length").endRecord();
    try (var writer = new DataFileWriter<GenericRecord>(new GenericDatumWriter<>())) {
      writer.setMeta("format-version", "2").create(schema, list.toFile());
      writer.append(new GenericRecordBuilder(schema)
          .set("manifest_path", OLD + "/t/metadata/manifest").set("manifest_length", 1L).build());
    }
    move();

    assertEquals("{\"location\":\"file:" + warehouse + "/t\"}", Files.readString(metadata));
    try (var reader = new DataFileReader<GenericRecord>(list.toFile(), new GenericDatumReader<>())) {
      GenericRecord entry = reader.next();
      assertEquals("file:" + manifest, entry.get("manifest_path").toString());
      assertEquals(Files.size(manifest), entry.get("manifest_length"));
      assertEquals("2", reader.getMetaString("format-version"));
    }
  }

  private Path write(String name, String text) throws IOException {
    Path file = warehouse.resolve(name);
    Files.createDirectories(file.getParent());
    return Files.writeString(file, text);
  }

  private void move() throws IOException {
    new WarehouseMove(new Relocation(root.resolve("clusters"))).apply(warehouse);
  }
}
