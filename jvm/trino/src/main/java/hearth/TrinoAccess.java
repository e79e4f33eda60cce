package hearth;

import java.util.Objects;

/** What Trino's command line and the server agree on. */
final class TrinoAccess {
  /** Trino's clients send tokens and passwords only over TLS, but these "extra credentials" over anything. */
  static final String SECRET_CREDENTIAL = "hearth.secret";
  /** The id of the process that a query must not outlive. */
  static final String PROCESS_CREDENTIAL = "hearth.process";

  private TrinoAccess() {}

  static String secret() {
    return Objects.requireNonNull(System.getenv("_SPARK_AUTH_SECRET"), "no cluster secret");
  }
}
