package hearth;

import com.google.cloud.hadoop.util.AccessTokenProvider;
import java.time.Duration;
import java.time.Instant;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;

/** Gives the Cloud Storage connector the token in the unit's own core-site.xml. */
public final class TokenProvider extends Configured implements AccessTokenProvider {
  /** The connector calls this before it first connects. */
  @Override
  public void setConf(Configuration conf) {
    super.setConf(conf);
    String authority = conf == null ? null : conf.get("fs.gs.auth.hearth.authority");
    if (authority != null) {
      Authority.trust(authority);
    }
  }

  @Override
  public AccessToken getAccessToken() {
    // The token lasts as long as its unit. The connector asks again after this time, and gets the same one.
    return new AccessToken(getConf().get("fs.gs.auth.hearth.token"), Instant.now().plus(Duration.ofDays(1)));
  }

  @Override
  public void refresh() {}
}
