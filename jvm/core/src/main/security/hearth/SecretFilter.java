package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.security.MessageDigest;
import java.util.Base64;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;

/** Guards Spark's web pages with the cluster's secret: as a bearer token, or as the password of the user "hearth". */
public final class SecretFilter implements Filter {
  private final byte[] bearer;
  private final byte[] basic;

  public SecretFilter() {
    String secret = java.util.Objects.requireNonNull(System.getenv("_SPARK_AUTH_SECRET"), "no cluster secret");
    bearer = ("Bearer " + secret).getBytes(UTF_8);
    basic = ("Basic " + Base64.getEncoder().encodeToString(("hearth:" + secret).getBytes(UTF_8))).getBytes(UTF_8);
  }

  @Override
  public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    byte[] given = String.valueOf(((HttpServletRequest) request).getHeader("Authorization")).getBytes(UTF_8);
    if (MessageDigest.isEqual(given, bearer) || MessageDigest.isEqual(given, basic)) {
      chain.doFilter(request, response);
    } else {
      HttpServletResponse refusal = (HttpServletResponse) response;
      refusal.setHeader("WWW-Authenticate", "Basic realm=\"Hearth\"");
      refusal.setStatus(HttpServletResponse.SC_UNAUTHORIZED);
    }
  }
}
