package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Serves Trino's pages with relative links, so that they work under the gateway's path, and without Google's fonts. */
public final class TrinoPages extends HttpFilter {
  private static final Pattern PAGE_OR_SCRIPT = Pattern.compile("/ui/(|\\w+\\.html|dist/\\w+\\.js)");
  private static final Pattern ROOTED_LINK = Pattern.compile("(?<=[\"'])/ui/");
  private static final Pattern REMOTE_STYLE = Pattern.compile("<link [^>]*href=\"https://[^>]*>");

  @Override
  protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    Matcher path = PAGE_OR_SCRIPT.matcher(request.getRequestURI());
    String name = !path.matches() ? null : path.group(1).isEmpty() ? "index.html" : path.group(1);
    try (InputStream file = name == null ? null : TrinoPages.class.getResourceAsStream("/webapp/" + name)) {
      if (file == null) {
        chain.doFilter(request, response);
        return;
      }
      // Every page is directly in /ui/.
      String text = ROOTED_LINK.matcher(new String(file.readAllBytes(), UTF_8)).replaceAll("./");
      response.setContentType((name.endsWith(".js") ? "text/javascript" : "text/html") + "; charset=utf-8");
      response.getOutputStream().write(REMOTE_STYLE.matcher(text).replaceAll("").getBytes(UTF_8));
    }
  }
}
