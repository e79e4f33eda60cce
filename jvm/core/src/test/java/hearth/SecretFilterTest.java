package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.junit.jupiter.api.Test;

class SecretFilterTest {
  /** The POM sets it. */
  private static final String SECRET = System.getenv("_SPARK_AUTH_SECRET");

  @Test
  void theSecretPassesAsATokenOrAsAPassword() throws Exception {
    assertEquals(List.of("passed"), filter("Bearer " + SECRET));
    assertEquals(List.of("passed"), filter(basic("hearth:" + SECRET)));
  }

  @Test
  void anythingElseIsAskedForAPassword() throws Exception {
    String[] headers = {
      null, "", SECRET, "Bearer ", "Bearer " + SECRET + "x", "Bearer " + SECRET.substring(1), basic("other:" + SECRET),
      basic("hearth:"),
    };
    for (String header : headers) {
      assertEquals(List.of("setHeader[WWW-Authenticate, Basic realm=\"Hearth\"]", "setStatus[401]"), filter(header));
    }
  }

  /** What the filter does with a request that has this Authorization header. */
  private static List<String> filter(String header) throws Exception {
    List<String> events = new ArrayList<>();
    var request =
        mock(HttpServletRequest.class, (self, method, args) -> "Authorization".equals(args[0]) ? header : null);
    var response = mock(HttpServletResponse.class, (self, method, args) -> {
      events.add(method.getName() + Arrays.toString(args));
      return null;
    });
    new SecretFilter().doFilter(request, response, (in, out) -> events.add("passed"));
    return events;
  }

  private static <T> T mock(Class<T> type, InvocationHandler handler) {
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
  }

  private static String basic(String account) {
    return "Basic " + Base64.getEncoder().encodeToString(account.getBytes(UTF_8));
  }
}
