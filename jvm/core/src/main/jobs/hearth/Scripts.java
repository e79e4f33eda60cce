package hearth;

import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The text of a job's queries, as an editor on any system may have saved it. */
final class Scripts {
  private static final long MAX_BYTES = 16 << 20;

  private Scripts() {}

  /** One text for a file, and one for each entry of a list. */
  static List<String> read(Plan.Script script, Inputs inputs) throws IOException {
    List<String> texts = script.uri() == null ? script.queries() : List.of(readFile(script.uri(), inputs));
    return texts.stream().map(text -> text.replaceFirst("^\\uFEFF", "").replace("\r\n", "\n")).toList();
  }

  private static String readFile(String uri, Inputs inputs) throws IOException {
    Path file = inputs.fetchAside(uri);
    if (Files.size(file) > MAX_BYTES) {
      throw new JobError("The script " + uri + " is larger than 16 MiB");
    }
    try {
      return Files.readString(file);
    } catch (CharacterCodingException error) {
      throw new JobError("The script " + uri + " is not UTF-8 text");
    }
  }
}
