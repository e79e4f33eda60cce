package hearth;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.HdfsConstants;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.hdfs.server.protocol.NamenodeProtocols;

/** A cluster's name node and data nodes. The argument is the cluster's folder. */
public final class Hdfs {
  private Hdfs() {}

  public static void main(String[] args) {
    Daemons.run("HDFS", () -> serve(Path.of(args[0])));
  }

  private static void serve(Path cluster) throws Exception {
    Path folder = Files.createDirectories(cluster.resolve("hdfs"));
    Configuration conf = settings();
    Path name = folder.resolve("name");
    if (!Files.exists(name)) {
      format(conf, name);
    }
    NameNode nameNode = new NameNode(storingIn(conf, name));
    int rpcPort = nameNode.getNameNodeAddress().getPort();
    conf.set("dfs.namenode.rpc-address", "127.0.0.1:" + rpcPort);

    DataNodes dataNodes = new DataNodes(conf, nameNode.getNamesystem(), folder);
    dataNodes.resume();
    dataNodes.follow(Daemons.workers(cluster, true));
    while (!dataNodes.haveReported()) {
      Thread.sleep(20);
    }
    NamenodeProtocols files = nameNode.getRpcServer();
    // Every block that exists is known now, so safe mode has nothing to wait for.
    files.setSafeMode(HdfsConstants.SafeModeAction.SAFEMODE_LEAVE, false);
    files.mkdirs("/tmp", new FsPermission((short) 01777), true);
    files.mkdirs("/user/" + System.getProperty("user.name"), new FsPermission((short) 0755), true);

    Daemons.repeat("HDFS's data nodes", () -> {
      dataNodes.follow(Daemons.workers(cluster, true));
      return 250;
    });
    int webPort = nameNode.getHttpAddress().getPort();
    Report.write(Map.of("ready", "true", "web", Integer.toString(webPort)));
    Relay.serve(rpcPort, webPort);
  }

  private static Configuration settings() {
    Configuration conf = new HdfsConfiguration();
    Daemons.prepare(conf);
    BlockTransfers.awaitAdmission();
    // Only clients see a name service.
    conf.set("dfs.nameservices", "");
    conf.set("fs.defaultFS", "hdfs://" + LocalHost.ANY_PORT);
    List.of("namenode.rpc-address", "namenode.http-address", "datanode.address", "datanode.ipc.address",
            "datanode.http.address")
        .forEach(key -> conf.set("dfs." + key, LocalHost.ANY_PORT));
    conf.set("dfs.datanode.hostname", "localhost");
    conf.set("dfs.datanode.httpserver.filter.handlers", WebGuard.ForDataNode.class.getName());
    // Clients say how many copies they want. This is how many let a node leave when too few nodes remain for that.
    conf.setInt("dfs.replication", 1);
    return conf;
  }

  /** The folder gets its name only when it is whole. */
  private static void format(Configuration conf, Path name) throws IOException {
    Path draft = name.resolveSibling("name.draft");
    FileUtil.fullyDelete(draft.toFile());
    NameNode.format(storingIn(conf, draft));
    Files.move(draft, name);
  }

  private static Configuration storingIn(Configuration conf, Path folder) {
    Configuration own = new HdfsConfiguration(conf);
    own.set("dfs.namenode.name.dir", folder.toUri().toString());
    return own;
  }
}
