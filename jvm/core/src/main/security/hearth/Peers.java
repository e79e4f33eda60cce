package hearth;

import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/** Keeps every TCP port of this JVM to its own user. Linux lists each socket of the host with the user who made it. */
final class Peers {
  /** The JDK's classes that accept connections. Each waits for the next one when it is told that none is ready. */
  private static final List<String> LISTENERS =
      List.of("ServerSocketChannelImpl", "NioSocketImpl", "UnixAsynchronousServerSocketChannelImpl");
  private static final int NONE_READY = -2;
  /** A table is read in pieces, and a row may be missed while its neighbours change. */
  private static final int READINGS = 3;
  private static final String CONNECTING = "02";
  private static final Map<SocketAddress, CountDownLatch> EXPECTED = new ConcurrentHashMap<>();

  /** Reading one takes milliseconds however few its rows, so the one that had the last peer comes first. */
  private static volatile List<String> tables = List.of("tcp", "tcp6");
  private static String user;
  private static MethodHandle accept;
  private static MethodHandle localAddress;
  private static MethodHandle remoteAddress;
  private static MethodHandle close;

  private Peers() {}

  /** Before anything listens. */
  static void admitOnlyOwnUser() {
    try {
      user = ownUser();
      Agent.open(Object.class.getModule(), "sun.nio.ch");
      Class<?> net = Class.forName("sun.nio.ch.Net");
      localAddress = handle(net, "localAddress", FileDescriptor.class);
      remoteAddress = handle(net, "remoteAddress", FileDescriptor.class);
      close = handle(FileDescriptor.class, "close");
      accept = handle(net, "accept", FileDescriptor.class, FileDescriptor.class, InetSocketAddress[].class);
    } catch (IOException | ReflectiveOperationException error) {
      throw new IllegalStateException("the ports could not be kept from other users", error);
    }
    LISTENERS.forEach(name -> Agent.redirect("sun.nio.ch." + name, Peers.class, "Net.accept"));
  }

  /** Stands for the JDK's own. A server never learns of a stranger, so no error can end its loop. */
  static int accept(FileDescriptor listener, FileDescriptor accepted, InetSocketAddress[] peer) throws Throwable {
    int result = (int) accept.invokeExact(listener, accepted, peer);
    if (result <= 0) {
      return result;
    }
    if (!isOwn(accepted, peer[0])) {
      close.invokeExact(accepted);
      return NONE_READY;
    }
    CountDownLatch admitted = EXPECTED.get(peer[0]);
    if (admitted != null) {
      admitted.countDown();
    }
    return result;
  }

  /** The latch opens when this JVM has admitted a connection from the address. It changes nothing of the check. */
  static CountDownLatch expect(SocketAddress caller) {
    CountDownLatch admitted = new CountDownLatch(1);
    EXPECTED.put(caller, admitted);
    return admitted;
  }

  static void forget(SocketAddress caller) {
    EXPECTED.remove(caller);
  }

  private static boolean isOwn(FileDescriptor accepted, InetSocketAddress peer) throws Throwable {
    try {
      InetSocketAddress port = (InetSocketAddress) localAddress.invokeExact(accepted);
      for (int reading = 0; reading < READINGS; reading++) {
        String owner = owner(peer, port);
        // This throws if the connection was reset, after which another socket may have taken its addresses.
        remoteAddress.invoke(accepted);
        if (owner != null) {
          return owner.equals(user);
        }
      }
    } catch (IOException error) {
      // A peer that cannot be known is a stranger.
    }
    return false;
  }

  /** The user of the socket with these addresses. Empty if it has none, and null if it is not listed. */
  private static String owner(InetSocketAddress from, InetSocketAddress to) throws IOException {
    for (String table : tables) {
      String addresses = " " + listed(from, table) + " " + listed(to, table) + " ";
      try (BufferedReader rows = Files.newBufferedReader(Path.of("/proc/net", table))) {
        for (String row; (row = rows.readLine()) != null; ) {
          if (row.contains(addresses)) {
            tables = List.of(table, table.equals("tcp") ? "tcp6" : "tcp");
            String[] cells = row.strip().split(" +");
            // A socket that no process holds has no inode, and is listed as root's.
            return cells[3].equals(CONNECTING) || cells[9].equals("0") ? "" : cells[7];
          }
        }
      } catch (NoSuchFileException noIpv6) {
        // Such a host has no such sockets.
      }
    }
    return null;
  }

  /** In words of the machine's byte order. The table of IPv6 has an IPv4 address in its mapped form. */
  private static String listed(InetSocketAddress address, String table) {
    byte[] bytes = address.getAddress().getAddress();
    ByteBuffer words = ByteBuffer.allocate(16).order(ByteOrder.nativeOrder());
    if (table.equals("tcp6") && bytes.length == 4) {
      words.position(10).putShort((short) -1);
    }
    StringBuilder text = new StringBuilder();
    for (words.put(bytes).flip(); words.hasRemaining(); ) {
      text.append(hex(words.getInt(), 8));
    }
    return text + ":" + hex(address.getPort(), 4);
  }

  private static String hex(int number, int digits) {
    return HexFormat.of().withUpperCase().toHexDigits(number, digits);
  }

  private static String ownUser() throws IOException {
    String own = Files.readAllLines(Path.of("/proc/self/status"), StandardCharsets.ISO_8859_1).stream()
        .filter(line -> line.startsWith("Uid:")).findFirst().orElseThrow().split("\t")[2];
    Path map = Path.of("/proc/self/uid_map");
    // A namespace shows every user that it lacks under one id.
    if (Files.exists(map) && String.join(" ", Files.readAllLines(map)).strip().matches("(\\d+ +\\d+ +1)?")
        && Files.readAllLines(Path.of("/proc/sys/kernel/overflowuid")).contains(own)) {
      throw new IOException("this namespace shows other users as user " + own + " too. Run the server as another");
    }
    return own;
  }

  private static MethodHandle handle(Class<?> owner, String name, Class<?>... parameters)
      throws ReflectiveOperationException {
    Method method = owner.getDeclaredMethod(name, parameters);
    method.setAccessible(true);
    return MethodHandles.lookup().unreflect(method);
  }
}
