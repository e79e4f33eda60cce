package hearth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.Authenticator.RequestorType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MavenSettingsTest {
  private static final String REAL_HOME = System.getProperty("user.home");

  @TempDir Path home;

  @BeforeEach
  void leaveHome() {
    System.setProperty("user.home", home.toString());
  }

  @AfterEach
  void returnHome() {
    System.setProperty("user.home", REAL_HOME);
  }

  @Test
  void theMirrorOfCentralAloneWinsAndThenTheFirstThatCoversIt() throws IOException {
    List<String> covering = List.of("*", "external:*", "other , central", "*,!other");
    Random random = new Random(7470);
    for (int round = 0; round < 200; round++) {
      List<String> patterns = new ArrayList<>();
      StringBuilder mirrors = new StringBuilder();
      for (int index = 0, count = random.nextInt(5); index < count; index++) {
        patterns.add(Samples.pick(random,
            "central", "*", "external:*", "other , central", "*,!other", "*,!central", "other", "external:http:*"));
        mirrors.append(mirror("m" + index, patterns.get(index)));
      }
      Optional<String> expected = patterns.stream().filter("central"::equals).findFirst()
          .or(() -> patterns.stream().filter(covering::contains).findFirst())
          .map(pattern -> "https://m" + patterns.indexOf(pattern) + ".test/maven");
      assertEquals(expected, read("<mirrors>" + mirrors + "</mirrors>").mirrorUrl(), patterns::toString);
    }
  }

  @Test
  void theClustersOwnFileComesBeforeTheServers() throws IOException {
    assertEquals(Optional.empty(), MavenSettings.read(null).mirrorUrl());
    Path own = Files.createDirectory(home.resolve(".m2")).resolve("settings.xml");
    Files.writeString(own, "<settings>" + mirror("own", "*") + "</settings>");
    assertEquals(Optional.of("https://own.test/maven"), read(mirror("servers", "*")).mirrorUrl());
  }

  @Test
  void theFirstActiveProxyBecomesJavasProperties() throws IOException {
    Map<String, String> properties = read("""
        <proxy><active>false</active><host>off.test</host></proxy>
        <proxy><host> on.test </host><nonProxyHosts>a.test,*.b.test</nonProxyHosts></proxy>""").proxyProperties();
    assertEquals("on.test", properties.get("https.proxyHost"));
    assertEquals("8080", properties.get("http.proxyPort"));
    assertEquals("a.test|*.b.test", properties.get("http.nonProxyHosts"));
    assertEquals(Map.of(), read("").proxyProperties());
  }

  @Test
  void eachPasswordGoesOnlyToItsOwner() throws IOException {
    MavenSettings settings = read(mirror("inner", "*") + """
        <server><id>other</id><username>o</username><password>other's</password></server>
        <server><id>inner</id><username>m</username><password>mirror's</password></server>
        <proxy><host>proxy.test</host><username>p</username><password>proxy's</password></proxy>""");
    assertEquals("m:mirror's", account(settings, "INNER.test", RequestorType.SERVER));
    assertEquals("p:proxy's", account(settings, "proxy.test", RequestorType.PROXY));
    assertNull(account(settings, "elsewhere.test", RequestorType.SERVER));
  }

  @Test
  void aBadFileIsRefusedWithItsName() throws IOException {
    Path file = home.resolve("bad.xml");
    Map<String, String> reasons = Map.of(
        "<settings>", " is not valid XML",
        "<!DOCTYPE settings [<!ENTITY a 'b'>]><settings>&a;</settings>", " is not valid XML",
        "<settings/>" + " ".repeat(1 << 20), " is larger than 1 MiB");
    for (var bad : reasons.entrySet()) {
      Files.writeString(file, bad.getKey());
      String message = assertThrows(JobError.class, () -> MavenSettings.read(file.toString())).getMessage();
      assertTrue(message.startsWith(file + bad.getValue()), message);
    }
  }

  private MavenSettings read(String body) throws IOException {
    Path file = Files.writeString(home.resolve("servers.xml"), "<settings>" + body + "</settings>");
    return MavenSettings.read(file.toString());
  }

  private static String mirror(String id, String of) {
    return "<mirror><id>%s</id><mirrorOf>%s</mirrorOf><url>https://%1$s.test/maven</url></mirror>".formatted(id, of);
  }

  private static String account(MavenSettings settings, String host, RequestorType asker) {
    var given = settings.authenticator()
        .requestPasswordAuthenticationInstance(host, null, 443, "https", "", "basic", null, asker);
    return given == null ? null : given.getUserName() + ":" + new String(given.getPassword());
  }
}
