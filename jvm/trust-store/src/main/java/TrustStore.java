import java.io.ByteArrayInputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.HexFormat;

/** Turns a file of certificates, one in hexadecimal on each line, into a Java trust store. */
final class TrustStore {
  public static void main(String[] args) throws Exception {
    CertificateFactory factory = CertificateFactory.getInstance("X.509");
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      try {
        var bytes = new ByteArrayInputStream(HexFormat.of().parseHex(line));
        store.setCertificateEntry("authority-" + store.size(), factory.generateCertificate(bytes));
      } catch (CertificateException unreadable) {
        // One odd certificate in the system's store must not hide the others.
        System.err.println("Skipped a certificate: " + unreadable.getMessage());
      }
    }
    try (OutputStream out = Files.newOutputStream(Path.of(args[1]))) {
      store.store(out, new char[0]);
    }
  }
}
