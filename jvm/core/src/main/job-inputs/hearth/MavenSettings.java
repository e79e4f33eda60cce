package hearth;

import java.io.IOException;
import java.net.Authenticator;
import java.net.PasswordAuthentication;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.parsers.ParserConfigurationException;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.SAXException;

/** What the user's settings.xml says of the way to Maven Central: its mirror, the proxy, and their passwords. */
record MavenSettings(Optional<Element> mirror, Optional<Element> server, Optional<Element> proxy) {
  private static final long MAX_BYTES = 1 << 20;

  /** A file in the cluster's own home comes before the server's. */
  static MavenSettings read(String serversFile) throws IOException {
    Path own = Path.of(System.getProperty("user.home"), ".m2/settings.xml");
    Path file = serversFile == null || Files.exists(own) ? own : Path.of(serversFile);
    if (!Files.isRegularFile(file)) {
      return new MavenSettings(Optional.empty(), Optional.empty(), Optional.empty());
    }
    Element root = parse(file);
    Optional<Element> mirror = all(root, "mirror")
        .filter(entry -> text(entry, "mirrorOf").equals("central"))
        .findFirst()
        .or(() -> all(root, "mirror").filter(MavenSettings::coversCentral).findFirst());
    return new MavenSettings(
        mirror,
        mirror.flatMap(it -> all(root, "server").filter(entry -> text(entry, "id").equals(text(it, "id"))).findFirst()),
        all(root, "proxy").filter(entry -> !text(entry, "active").equals("false")).findFirst());
  }

  Optional<String> mirrorUrl() {
    return mirror.map(entry -> text(entry, "url"));
  }

  /** Java's system properties for the proxy. */
  Map<String, String> proxyProperties() {
    Map<String, String> properties = new HashMap<>();
    proxy.ifPresent(entry -> {
      for (String scheme : List.of("http", "https")) {
        properties.put(scheme + ".proxyHost", text(entry, "host"));
        properties.put(scheme + ".proxyPort", text(entry, "port").isEmpty() ? "8080" : text(entry, "port"));
      }
      properties.put("http.nonProxyHosts", text(entry, "nonProxyHosts").replace(',', '|'));
      // Otherwise Java gives a proxy no password for a tunnel.
      properties.put("jdk.http.auth.tunneling.disabledSchemes", "");
    });
    return properties;
  }

  /** Gives the mirror's password to the mirror's host alone. */
  Authenticator authenticator() {
    return new Authenticator() {
      @Override
      protected PasswordAuthentication getPasswordAuthentication() {
        Optional<Element> account = getRequestorType() == RequestorType.PROXY
            ? proxy
            : server.filter(entry -> getRequestingHost().equalsIgnoreCase(URI.create(mirrorUrl().get()).getHost()));
        return account
            .map(entry -> new PasswordAuthentication(text(entry, "username"), text(entry, "password").toCharArray()))
            .orElse(null);
      }
    };
  }

  private static Element parse(Path file) throws IOException {
    if (Files.size(file) > MAX_BYTES) {
      throw new JobError(file + " is larger than 1 MiB");
    }
    try {
      DocumentBuilderFactory factory = DocumentBuilderFactory.newDefaultInstance();
      factory.setFeature("http://apache.org/xml/features/disallow-doctype-decl", true);
      return factory.newDocumentBuilder().parse(file.toFile()).getDocumentElement();
    } catch (ParserConfigurationException | SAXException error) {
      throw new JobError(file + " is not valid XML: " + error.getMessage());
    }
  }

  private static boolean coversCentral(Element mirror) {
    List<String> names = List.of(text(mirror, "mirrorOf").split("\\s*,\\s*"));
    return !names.contains("!central") && Stream.of("*", "external:*", "central").anyMatch(names::contains);
  }

  private static Stream<Element> all(Element parent, String name) {
    NodeList found = parent.getElementsByTagName(name);
    return IntStream.range(0, found.getLength()).mapToObj(index -> (Element) found.item(index));
  }

  private static String text(Element parent, String name) {
    return all(parent, name).findFirst().map(child -> child.getTextContent().strip()).orElse("");
  }
}
