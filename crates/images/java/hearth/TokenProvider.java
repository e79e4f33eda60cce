package hearth;

import com.google.cloud.hadoop.repackaged.gcs.com.google.api.client.googleapis.GoogleUtils;
import com.google.cloud.hadoop.util.AccessTokenProvider;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.time.Instant;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;

/** Gives the Cloud Storage connector the token in the unit's own core-site.xml. */
public final class TokenProvider extends Configured implements AccessTokenProvider {
  /** The connector calls this before it connects, and then trusts only the roots that its own library holds. */
  @Override
  public void setConf(Configuration conf) {
    super.setConf(conf);
    String authority = conf == null ? null : conf.get("fs.gs.auth.hearth.authority");
    if (authority == null) {
      return;
    }
    try {
      var pem = new ByteArrayInputStream(authority.getBytes(StandardCharsets.UTF_8));
      for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
        GoogleUtils.getCertificateTrustStore().setCertificateEntry("hearth-" + certificate.hashCode(), certificate);
      }
    } catch (GeneralSecurityException | IOException error) {
      throw new JobError("The authority of Hearth's certificate cannot be trusted: " + error.getMessage());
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
