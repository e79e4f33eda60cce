package hearth;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Adds the authority of Hearth's certificate to the JVM's own roots, for the connections that the connector makes. */
final class Authority {
  private static boolean isTrusted;

  private Authority() {}

  static synchronized void trust(String pem) {
    if (isTrusted) {
      return;
    }
    try {
      TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init((KeyStore) null);
      List<Certificate> roots =
          new ArrayList<>(List.of(((X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers()));
      var bytes = new ByteArrayInputStream(pem.getBytes(StandardCharsets.UTF_8));
      roots.addAll(CertificateFactory.getInstance("X.509").generateCertificates(bytes));
      KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
      store.load(null);
      for (Certificate root : roots) {
        store.setCertificateEntry("root-" + store.size(), root);
      }
      trust.init(store);
      SSLContext context = SSLContext.getInstance("TLS");
      context.init(null, trust.getTrustManagers(), null);
      HttpsURLConnection.setDefaultSSLSocketFactory(context.getSocketFactory());
      isTrusted = true;
    } catch (GeneralSecurityException | IOException error) {
      throw new JobError("The authority of Hearth's certificate cannot be trusted: " + error.getMessage());
    }
  }
}
