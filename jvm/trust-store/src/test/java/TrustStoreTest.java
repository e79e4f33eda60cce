import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.util.Collections;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrustStoreTest {
  @TempDir Path folder;

  @Test
  void anUnreadableCertificateHidesNoOther() throws Exception {
    Path ofJdk = Path.of(System.getProperty("java.home"), "lib/security/cacerts");
    List<Certificate> given = List.copyOf(certificates(ofJdk)).subList(0, 2);
    List<String> lines = List.of(hex(given.get(0)), "0badc0de", hex(given.get(1)));
    Path list = Files.write(folder.resolve("certificates"), lines);
    Path store = folder.resolve("trust.jks");
    TrustStore.main(new String[] {list.toString(), store.toString()});
    assertEquals(Set.copyOf(given), certificates(store));
  }

  private static String hex(Certificate certificate) throws Exception {
    return HexFormat.of().formatHex(certificate.getEncoded());
  }

  private static Set<Certificate> certificates(Path file) throws Exception {
    KeyStore store = KeyStore.getInstance(file.toFile(), (char[]) null);
    Set<Certificate> certificates = new HashSet<>();
    for (String alias : Collections.list(store.aliases())) {
      certificates.add(store.getCertificate(alias));
    }
    return certificates;
  }
}
