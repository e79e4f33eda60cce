package hearth;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Turns a location in the folder of one of this state folder's clusters, wherever that was, into the present one. */
final class Relocation {
  private final String clusters;
  private final Pattern anyPlace;

  Relocation(Path clusters) throws IOException {
    String[] names = clusters.toFile().list();
    if (names == null) {
      throw new IOException("could not list " + clusters);
    }
    this.clusters = clusters.toString();
    // Each name is a UUID or a shared metastore's, which no folder of a user's is likely to have.
    String anyName = Arrays.stream(names).map(Pattern::quote).collect(Collectors.joining("|"));
    anyPlace = Pattern.compile("(file:(?://(?=/))?)[^:\"`\\n]*?/clusters/(?=(?:" + anyName + ")/)");
  }

  String apply(String text) {
    return apply(text, UnaryOperator.identity());
  }

  String applyToUris(String text) {
    return apply(text, path -> new org.apache.hadoop.fs.Path(path).toUri().getRawPath());
  }

  /** For a text in which paths are escaped. The slashes after the scheme stay, since Spark compares paths as text. */
  String apply(String text, UnaryOperator<String> escape) {
    String start = escape.apply(new org.apache.hadoop.fs.Path(clusters).toString()) + "/";
    return anyPlace.matcher(text).replaceAll("$1" + Matcher.quoteReplacement(start));
  }

  /** Null for a location that is not in the present folder. */
  Path file(String location) {
    return anyPlace.matcher(location).lookingAt() ? Path.of(apply(location).substring("file:".length())) : null;
  }
}
