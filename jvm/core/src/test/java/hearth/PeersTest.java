package hearth;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolFamily;
import java.net.StandardProtocolFamily;
import java.nio.ByteOrder;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PeersTest {
  private static final InetSocketAddress ANY_PORT = new InetSocketAddress("127.0.0.1", 0);
  private static final ProtocolFamily IPV4 = StandardProtocolFamily.INET;

  @TempDir Path folder;

  @Test
  void aConnectionOfThisProcessIsItsUsers() throws Exception {
    String user = Files.getAttribute(folder, "unix:uid").toString();
    assertEquals(user, call("ownUser"));
    // Where the host has IPv6, Java's default socket is in that table, with a mapped address.
    try (var server = ServerSocketChannel.open().bind(ANY_PORT);
        var byDefault = SocketChannel.open();
        var ipv4 = SocketChannel.open(IPV4)) {
      for (SocketChannel client : new SocketChannel[] {byDefault, ipv4}) {
        client.connect(server.getLocalAddress());
        assertEquals(user, owner(client.getLocalAddress(), server.getLocalAddress()));
      }
    }
  }

  @Test
  void aConnectionThatNoProcessHoldsHasNoUser() throws Exception {
    try (var server = ServerSocketChannel.open(IPV4).bind(ANY_PORT)) {
      SocketChannel.open(server.getLocalAddress()).close();
      try (SocketChannel accepted = server.accept()) {
        assertEquals("", owner(accepted.getRemoteAddress(), server.getLocalAddress()));
      }
    }
  }

  @Test
  void aConnectionThatWasNeverMadeIsNotListed() throws Exception {
    try (var one = ServerSocketChannel.open().bind(ANY_PORT); var other = ServerSocketChannel.open().bind(ANY_PORT)) {
      assertNull(owner(one.getLocalAddress(), other.getLocalAddress()));
    }
  }

  @Test
  void anAddressIsSpelledInWordsOfTheMachinesByteOrder() throws Exception {
    Random random = new Random(7470);
    for (int round = 0; round < 500; round++) {
      byte[] bytes = new byte[random.nextBoolean() ? 4 : 16];
      random.nextBytes(bytes);
      int port = random.nextInt(1 << 16);
      var address = new InetSocketAddress(InetAddress.getByAddress(bytes), port);
      String hex = HexFormat.of().withUpperCase().formatHex(bytes);
      if (bytes.length == 4) {
        assertEquals(spelled(hex, port), call("listed", address, "tcp"));
        hex = "0".repeat(20) + "FFFF" + hex;
      }
      assertEquals(spelled(hex, port), call("listed", address, "tcp6"));
    }
  }

  private static String spelled(String hex, int port) {
    boolean isReversed = ByteOrder.nativeOrder() == ByteOrder.LITTLE_ENDIAN;
    return (isReversed ? hex.replaceAll("(..)(..)(..)(..)", "$4$3$2$1") : hex) + ":%04X".formatted(port);
  }

  /** Reads again as the product does, since a row can be missed while the host's other sockets change. */
  private static Object owner(Object from, Object to) throws ReflectiveOperationException {
    Object owner = null;
    for (int reading = 0; reading < 3 && owner == null; reading++) {
      owner = call("owner", from, to);
    }
    return owner;
  }

  private static Object call(String method, Object... arguments) throws ReflectiveOperationException {
    return PrivateMethods.call(Peers.class, method, arguments);
  }
}
