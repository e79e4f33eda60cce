package hearth;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import javax.net.ssl.X509TrustManager;

/** Adds authorities to the JVM's own roots, for the connections that the connector and Ivy make. */
final class Authority {
  private static final Pattern PEM = Pattern.compile("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----");
  private static final String SYSTEM_FOLDERS = "/etc/ssl/certs:/etc/pki/tls/certs";
  private static final Set<Certificate> added = new HashSet<>();

  private Authority() {}

  /** For the authority of Hearth's own certificate. */
  static void trust(String pem) {
    try {
      add(parse(pem));
    } catch (GeneralSecurityException | IOException error) {
      throw new JobError("The authority of Hearth's certificate cannot be trusted: " + error.getMessage());
    }
  }

  /** The JDK has only the authorities that it ships with, which leaves out a company's own. */
  static void trustSystem() throws GeneralSecurityException, IOException {
    Set<String> texts = new HashSet<>();
    for (File file : systemFiles()) {
      if (file.isFile() && file.canRead()) {
        String content = Files.readString(file.toPath(), StandardCharsets.ISO_8859_1);
        PEM.matcher(content).results().forEach(match -> texts.add(match.group()));
      }
    }
    List<Certificate> certificates = new ArrayList<>();
    for (String text : texts) {
      try {
        certificates.addAll(parse(text));
      } catch (CertificateException unreadable) {
        // One odd certificate must not hide the others.
      }
    }
    add(certificates);
  }

  private static List<File> systemFiles() {
    String file = System.getenv().getOrDefault("SSL_CERT_FILE", "");
    String folders = System.getenv().getOrDefault("SSL_CERT_DIR", file.isEmpty() ? SYSTEM_FOLDERS : "");
    Stream<File> listed = Stream.of(folders.split(":"))
        .flatMap(folder -> Stream.ofNullable(new File(folder).listFiles()))
        .flatMap(Stream::of);
    return Stream.concat(Stream.of(new File(file)), listed).toList();
  }

  private static List<Certificate> parse(String pem) throws CertificateException {
    var bytes = new ByteArrayInputStream(pem.getBytes(StandardCharsets.UTF_8));
    return List.copyOf(CertificateFactory.getInstance("X.509").generateCertificates(bytes));
  }

  private static synchronized void add(List<Certificate> certificates) throws GeneralSecurityException, IOException {
    if (!added.addAll(certificates)) {
      return;
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init((KeyStore) null);
    added.addAll(List.of(((X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers()));
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null);
    for (Certificate root : added) {
      store.setCertificateEntry("root-" + store.size(), root);
    }
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    HttpsURLConnection.setDefaultSSLSocketFactory(context.getSocketFactory());
  }
}
