package hearth;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/** Forwards the connections of the listening socket that is this process's standard input to a daemon's own ports. */
final class Relay {
  private static final ByteBuffer HADOOP_RPC = ByteBuffer.wrap("hrpc".getBytes(US_ASCII));

  private Relay() {}

  /** Never returns. Connections that start as Hadoop's RPC does go to the first port, and the rest to the second. */
  static void serve(int rpcPort, int webPort) throws IOException {
    ServerSocketChannel listener = (ServerSocketChannel) System.inheritedChannel();
    // Java assumes that an inherited socket blocks, and only a change of mode makes that true.
    listener.configureBlocking(false).configureBlocking(true);
    while (true) {
      SocketChannel client = listener.accept();
      start(() -> converse(client, rpcPort, webPort));
    }
  }

  private static void converse(SocketChannel client, int rpcPort, int webPort) {
    try (client) {
      ByteBuffer first = ByteBuffer.allocate(HADOOP_RPC.capacity());
      while (first.hasRemaining()) {
        if (client.read(first) < 0) {
          return;
        }
      }
      int port = first.flip().equals(HADOOP_RPC) ? rpcPort : webPort;
      try (SocketChannel daemon = SocketChannel.open(new InetSocketAddress("127.0.0.1", port))) {
        client.socket().setTcpNoDelay(true);
        daemon.socket().setTcpNoDelay(true);
        daemon.write(first);
        start(() -> copy(client, daemon));
        copy(daemon, client);
      }
    } catch (IOException error) {
      // Closing the connection tells the client.
    }
  }

  private static void copy(SocketChannel from, SocketChannel to) {
    ByteBuffer buffer = ByteBuffer.allocate(64 << 10);
    try {
      try {
        while (from.read(buffer.clear()) >= 0) {
          for (buffer.flip(); buffer.hasRemaining(); ) {
            to.write(buffer);
          }
        }
      } finally {
        to.shutdownOutput();
      }
    } catch (IOException error) {
      // One side has gone, and the other has been told.
    }
  }

  private static void start(Runnable work) {
    Thread thread = new Thread(work, "hearth-relay");
    thread.setDaemon(true);
    thread.start();
  }
}
