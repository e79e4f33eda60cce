package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.jsonwebtoken.JwtException;
import io.jsonwebtoken.JwtParser;
import io.jsonwebtoken.security.Keys;
import io.trino.server.security.jwt.JwtUtil;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.URLEncoder;
import java.security.MessageDigest;
import java.util.Collections;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Guards Trino with the cluster's secret. Trino's own authentication needs TLS. */
public final class TrinoGuard extends HttpFilter {
  /** Clients send no credentials for results. Each of these paths holds a key of its query, which Trino checks. */
  private static final Pattern RESULTS = Pattern.compile("/v1/statement/(queued|executing)(/\\w+)+");

  private final String secret = TrinoAccess.secret();
  private final JwtParser internalTokens = JwtUtil.newJwtParserBuilder()
      .verifyWith(Keys.hmacShaKeyFor(Hashing.sha256().hashString(secret, UTF_8).asBytes()))
      .build();

  @Override
  protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    if (hasSecret(request) || isFromTrino(request) || RESULTS.matcher(request.getRequestURI()).matches()) {
      chain.doFilter(request, response);
    } else {
      response.setStatus(HttpServletResponse.SC_UNAUTHORIZED);
      response.setHeader("WWW-Authenticate", "Bearer realm=\"Hearth\"");
      response.setContentType("text/plain");
      response.getWriter().println("Trino needs the cluster's secret");
    }
  }

  private boolean hasSecret(HttpServletRequest request) {
    String credential = TrinoAccess.SECRET_CREDENTIAL + "=" + URLEncoder.encode(secret, UTF_8);
    return holds(request, "Authorization", "Bearer " + secret)
        || holds(request, "X-Trino-Extra-Credential", credential);
  }

  private static boolean holds(HttpServletRequest request, String header, String expected) {
    return Collections.list(request.getHeaders(header)).stream()
        .flatMap(values -> Stream.of(values.split(",")))
        .anyMatch(value -> MessageDigest.isEqual(value.strip().getBytes(UTF_8), expected.getBytes(UTF_8)));
  }

  /** Trino signs its calls to itself with the secret, but does not check the signature on its web pages. */
  private boolean isFromTrino(HttpServletRequest request) {
    String token = request.getHeader("X-Trino-Internal-Bearer");
    try {
      return token != null && internalTokens.parseSignedClaims(token) != null;
    } catch (JwtException | IllegalArgumentException error) {
      return false;
    }
  }
}
