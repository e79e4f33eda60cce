package hearth;

import com.google.common.primitives.Longs;
import io.trino.execution.QueryManager;
import io.trino.server.BasicQueryInfo;
import io.trino.spi.QueryId;
import java.util.NoSuchElementException;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Cancels the queries of a client that was killed. Trino would let them run, and commit, for five more minutes. */
final class TrinoOrphans {
  private static final long PERIOD_MS = 500;

  private TrinoOrphans() {}

  static void cancelFromNowOn(QueryManager queries) {
    Executors.newSingleThreadScheduledExecutor()
        .scheduleWithFixedDelay(() -> sweep(queries), PERIOD_MS, PERIOD_MS, TimeUnit.MILLISECONDS);
  }

  private static void sweep(QueryManager queries) {
    for (BasicQueryInfo query : queries.getQueries()) {
      try {
        if (!query.getState().isDone() && hasLostItsClient(queries, query.getQueryId())) {
          queries.cancelQuery(query.getQueryId());
        }
      } catch (NoSuchElementException error) {
        // Trino has just forgotten this query.
      }
    }
  }

  private static boolean hasLostItsClient(QueryManager queries, QueryId id) {
    var credentials = queries.getQuerySession(id).getIdentity().getExtraCredentials();
    Long process = Longs.tryParse(credentials.getOrDefault(TrinoAccess.PROCESS_CREDENTIAL, ""));
    return process != null && ProcessHandle.of(process).isEmpty();
  }
}
