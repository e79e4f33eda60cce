package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LauncherTest {
  private final PrintStream realErrors = System.err;
  private final ByteArrayOutputStream errors = new ByteArrayOutputStream();
  private final List<Plan> plans = new ArrayList<>();

  @TempDir Path folder;

  @BeforeEach
  void captureErrors() {
    System.setErr(new PrintStream(errors, true, UTF_8));
  }

  @AfterEach
  void restoreErrors() {
    System.setErr(realErrors);
  }

  @Test
  void theProgramGetsThePlanAfterItsWarningsArePrinted() throws IOException {
    String json = """
        {"warnings": ["café"], "args": ["a b", ""], "sql": {"queries": ["SELECT 1"], "variables": {"day": "1"}}}""";
    assertEquals(0, launch(json, (plan, file) -> plans.add(plan)));
    assertEquals("WARNING: café\n", errors.toString(UTF_8));
    assertEquals(List.of("a b", ""), plans.get(0).args());
    assertEquals(new Plan.Script(null, List.of("SELECT 1"), Map.of("day", "1")), plans.get(0).sql());
  }

  @Test
  void aFieldThatTheDriverDoesNotKnowFailsTheJob() throws IOException {
    assertEquals(1, launch("{\"warnings\": [], \"mainScala\": \"x\"}", (plan, file) -> plans.add(plan)));
    assertEquals(List.of(), plans);
    assertTrue(errors.toString(UTF_8).contains("mainScala"));
  }

  @Test
  void aJobErrorIsOneLineWithNoStackTrace() throws IOException {
    assertEquals(1, launch("{\"warnings\": []}", (plan, file) -> {
      throw new JobError("no such table");
    }));
    assertEquals("Hearth: job failed: no such table\n", errors.toString(UTF_8));
  }

  private int launch(String plan, Launcher.Program program) throws IOException {
    return Launcher.exitCodeOf(Files.writeString(folder.resolve("plan.json"), plan).toString(), program);
  }
}
