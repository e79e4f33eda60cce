package hearth;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.nio.channels.ServerSocketChannel;
import java.sql.SQLException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.metastore.txn.TxnStore;
import org.apache.hadoop.hive.metastore.txn.TxnUtils;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Hive's metastore, on the listening socket that is this process's standard input. */
public final class Metastore {
  private static final String TABLE_EXISTS = "X0Y32";
  private static TxnStore locks;

  private Metastore() {}

  public static void main(String[] args) {
    try {
      Peers.admitOnlyOwnUser();
      serve((ServerSocketChannel) System.inheritedChannel());
    } catch (Throwable error) {
      error.printStackTrace();
    }
    // Ending closes the socket, so that clients fail and do not hang.
    System.exit(1);
  }

  private static void serve(ServerSocketChannel listener) throws Exception {
    // Java assumes that an inherited socket blocks, and only a change of mode makes that true.
    listener.configureBlocking(false).configureBlocking(true);
    HiveConf conf = new HiveConf(HiveMetaStore.HMSHandler.class);
    MetastoreMove.apply(conf);
    MetastoreTemplate.apply(conf);
    long maxMessage = conf.getLongVar(HiveConf.ConfVars.METASTORESERVERMAXMESSAGESIZE);
    new TThreadPoolServer(
            new TThreadPoolServer.Args(new TServerSocket(listener.socket()))
                .processor(new ThriftHiveMetastore.Processor<>(serialHandler(conf)))
                .protocolFactory(new TBinaryProtocol.Factory(maxMessage, maxMessage))
                .minWorkerThreads(1))
        .serve();
  }

  /** Derby deadlocks when two calls create tables of the schema at once, so one thread makes every call. */
  private static IHMSHandler serialHandler(HiveConf conf) throws Exception {
    ExecutorService thread = Executors.newSingleThreadExecutor();
    IHMSHandler handler = thread
        .submit(() -> HiveMetaStore.newRetryingHMSHandler(new HiveMetaStore.HMSHandler("hearth", conf, false), conf))
        .get();
    Class<?>[] interfaces = {IHMSHandler.class};
    return (IHMSHandler) Proxy.newProxyInstance(Metastore.class.getClassLoader(), interfaces, (proxy, method, args) -> {
      // A client's goodbye would close the one database connection, which the others share.
      if (method.getName().equals("shutdown")) {
        return null;
      }
      try {
        return thread.submit(() -> {
          if (method.getName().endsWith("lock") || method.getName().equals("show_locks")) {
            prepareLocks(conf);
          }
          return method.invoke(handler, args);
        }).get();
      } catch (ExecutionException error) {
        throw error.getCause() instanceof InvocationTargetException thrown ? thrown.getCause() : error.getCause();
      }
    });
  }

  /** Iceberg locks a table to commit to it. Hive makes the tables for locks only when asked, and few clusters ask. */
  private static void prepareLocks(HiveConf conf) throws Exception {
    if (locks == null) {
      try {
        TxnDbUtil.prepDb(conf);
      } catch (SQLException error) {
        if (!TABLE_EXISTS.equals(error.getSQLState())) {
          throw error;
        }
      }
      locks = TxnUtils.getTxnStore(conf);
    }
    // Nothing else ends the lock of a client that was killed.
    locks.performTimeOuts();
  }
}
