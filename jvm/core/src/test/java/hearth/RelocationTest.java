package hearth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RelocationTest {
  @TempDir Path root;
  private Path clusters;
  private Relocation relocation;

  @BeforeEach
  void makeStateFolder() throws IOException {
    clusters = root.resolve("new $1/clusters");
    Files.createDirectories(clusters.resolve("c1"));
    relocation = new Relocation(clusters);
  }

  @Test
  void anyFormerFolderLeadsToThePresentOneAndStaysThere() {
    Random random = new Random(7470);
    for (int round = 0; round < 500; round++) {
      String scheme = Samples.pick(random, "file:", "file://");
      String former = Samples.join(random, 4, "/home", "/a b", "/clusters", "/$0", "/é", "/c10");
      String table = "/c1/" + Samples.join(random, 3, "warehouse/", "day=1/", "clusters/c1/") + "part-0";
      String moved = relocation.apply(scheme + former + "/clusters" + table);
      assertEquals(scheme + clusters + table, moved);
      assertEquals(moved, relocation.apply(moved));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {
    "file:/old/clusters/other/t", "file:/old/clusters/c10/t", "gs://bucket/clusters/c1/t", "/old/clusters/c1/t",
    "\"file:/mine\",\"/old/clusters/c1/t\"", "file:/mine\n/old/clusters/c1/t",
  })
  void otherLocationsStay(String location) {
    assertEquals(location, relocation.apply(location));
    assertNull(relocation.file(location));
  }

  @Test
  void aUriGetsThePresentFolderEscaped() {
    assertEquals("file://" + root + "/new%20$1/clusters/c1/t", relocation.applyToUris("file:///old/clusters/c1/t"));
  }

  @Test
  void aLocationNamesItsFile() {
    assertEquals(clusters.resolve("c1/t"), relocation.file("file:///old/clusters/c1/t"));
  }

  @Test
  void aMissingStateFolderIsAnError() {
    assertThrows(IOException.class, () -> new Relocation(root.resolve("missing")));
  }
}
