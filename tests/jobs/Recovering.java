import java.io.IOException;
import org.slf4j.LoggerFactory;

/** Reports an exception that it has caught, and then fails for another reason. */
public class Recovering {
  public static void main(String[] args) {
    try {
      throw new IllegalStateException("no cache", new IOException("stale"));
    } catch (IllegalStateException error) {
      error.printStackTrace();
      LoggerFactory.getLogger("Loader").error("going on without the cache", error);
    }
    System.err.println("12 rows failed validation");
    System.exit(3);
  }
}
