package hearth;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.net.NetUtils;

/**
 * Has a data node wait until the node that it calls has admitted it. It sends a block's copy and hangs up without an
 * answer, and {@link Peers} takes a socket that is already closed for a stranger's.
 */
final class BlockTransfers {
  private static final String PACKAGE = "org.apache.hadoop.hdfs.server.datanode.";
  private static final List<String> SENDERS =
      List.of("DataNode$DataTransfer", "DataXceiver", "erasurecode.StripedBlockWriter");

  private BlockTransfers() {}

  /** Before any data node starts. All of a cluster's are in this JVM. */
  static void awaitAdmission() {
    SENDERS.forEach(name -> Agent.redirect(PACKAGE + name, BlockTransfers.class, "NetUtils.connect"));
  }

  /** Stands for Hadoop's own, in which a timeout of 0 means none. */
  static void connect(Socket socket, SocketAddress node, int timeoutMillis) throws IOException {
    socket.bind(new InetSocketAddress(((InetSocketAddress) node).getAddress(), 0));
    SocketAddress caller = socket.getLocalSocketAddress();
    CountDownLatch admitted = Peers.expect(caller);
    try {
      NetUtils.connect(socket, node, timeoutMillis);
      if (!admitted.await(timeoutMillis == 0 ? Long.MAX_VALUE : timeoutMillis, TimeUnit.MILLISECONDS)) {
        throw new SocketTimeoutException("the data node at " + node + " did not accept the connection");
      }
    } catch (InterruptedException stopping) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("stopped while calling the data node at " + node);
    } finally {
      Peers.forget(caller);
    }
  }
}
