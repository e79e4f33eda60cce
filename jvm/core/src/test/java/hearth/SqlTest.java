package hearth;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class SqlTest {
  private record Statement(String text, int line) {}

  @Test
  void randomScriptsSplitIntoTheStatementsThatTheyWereMadeOf() throws Exception {
    Random random = new Random(7470);
    for (int round = 0; round < 500; round++) {
      StringBuilder script = new StringBuilder();
      List<Statement> expected = new ArrayList<>();
      for (int count = random.nextInt(5); count > 0; count--) {
        script.append(Samples.join(random, 3, "\n", " ", ";", "-- it's; a note\n", "/* ; /* ' */ ; */"));
        String text = "select " + Samples.join(random, 5, "'a;b' ", "\"c;'\" ", "`d;e` ", "'\\';' ", "r'\\' ", "\n",
            "/* ; */ ", "-- ;\n", "'😀;' ", "${name} ", "/*+ REPARTITION(2) */ ") + round;
        expected.add(new Statement(text, 1 + (int) script.chars().filter(it -> it == '\n').count()));
        script.append(text).append(count > 1 || random.nextBoolean() ? " ;" : "");
      }
      assertEquals(expected, split(script.toString()), script::toString);
    }
  }

  @Test
  void anUnclosedCommentIsKeptForSparkToRefuse() throws Exception {
    assertEquals(
        List.of(new Statement("SELECT 1", 1), new Statement("/* open; SELECT 2", 2)),
        split("SELECT 1;\n/* open; SELECT 2"));
  }

  @Test
  void queriesLoseTheirByteOrderMarkAndCarriageReturns() throws IOException {
    var script = new Plan.Script(null, List.of("\uFEFFSELECT 1;\r\nSELECT 2", "SELECT '\uFEFF'"), Map.of());
    assertEquals(List.of("SELECT 1;\nSELECT 2", "SELECT '\uFEFF'"), Scripts.read(script, null));
  }

  private static List<Statement> split(String script) throws ReflectiveOperationException {
    List<?> statements = (List<?>) PrivateMethods.call(Sql.class, "split", script);
    return statements.stream().map(it -> new Statement(Hidden.get(it, "text"), Hidden.get(it, "line"))).toList();
  }
}
