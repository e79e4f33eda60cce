package hearth;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeDescriptor;
import org.apache.hadoop.hdfs.server.blockmanagement.DatanodeManager;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.FSNamesystem;

/** A data node for each worker, and for each former worker until the others have its blocks. */
final class DataNodes {
  private final Configuration conf;
  private final FSNamesystem namesystem;
  private final DatanodeManager manager;
  private final Path data;
  private final Path discarded;
  private final Map<String, DataNode> running = new TreeMap<>();

  DataNodes(Configuration conf, FSNamesystem namesystem, Path folder) throws IOException {
    this.conf = conf;
    this.namesystem = namesystem;
    manager = namesystem.getBlockManager().getDatanodeManager();
    data = Files.createDirectories(folder.resolve("data"));
    discarded = folder.resolve("discarded");
  }

  /** Starts the nodes that have blocks from an earlier run. */
  void resume() throws IOException {
    FileUtil.fullyDelete(discarded.toFile());
    for (String instance : data.toFile().list()) {
      boolean hasBlocks;
      try (Stream<Path> files = Files.walk(data.resolve(instance))) {
        hasBlocks = files.anyMatch(file -> file.getFileName().toString().startsWith("blk_"));
      }
      if (hasBlocks) {
        start(instance);
      } else {
        // It may have been killed while it was being formatted.
        discard(instance);
      }
    }
  }

  void follow(List<String> workers) throws Exception {
    for (String instance : workers) {
      if (!running.containsKey(instance)) {
        start(instance);
      }
    }
    for (String instance : List.copyOf(running.keySet())) {
      DatanodeDescriptor node = described(instance);
      if (node == null) {
        continue;
      }
      if (workers.contains(instance)) {
        if (!node.isInService()) {
          locked(() -> manager.getDatanodeAdminManager().stopDecommission(node));
        }
      } else if (node.isDecommissioned()) {
        remove(instance, node);
      } else if (node.isInService() && node.checkBlockReportReceived()) {
        locked(() -> manager.getDatanodeAdminManager().startDecommission(node));
      }
    }
  }

  /** Whether the name node knows the blocks of every data node. */
  boolean haveReported() throws IOException {
    for (String instance : running.keySet()) {
      DatanodeDescriptor node = described(instance);
      if (node == null || !node.checkBlockReportReceived()) {
        return false;
      }
    }
    return true;
  }

  /** Null until the node has registered. */
  private DatanodeDescriptor described(String instance) throws IOException {
    DataNode node = running.get(instance);
    if (!node.isDatanodeUp()) {
      throw new IOException("the data node of " + instance + " has stopped");
    }
    return node.getDatanodeId() == null ? null : manager.getDatanode(node.getDatanodeUuid());
  }

  private void start(String instance) throws IOException {
    Configuration own = new HdfsConfiguration(conf);
    own.set("dfs.datanode.data.dir", "file://" + data.resolve(instance));
    DataNode node = DataNode.createDataNode(null, own);
    running.put(instance, node);
    Report.write(Map.of("web.hdfs-" + instance, Integer.toString(node.getInfoPort())));
  }

  private void remove(String instance, DatanodeDescriptor node) throws Exception {
    running.remove(instance).shutdown();
    Report.remove("web.hdfs-" + instance);
    locked(() -> {
      manager.removeDatanode(node);
      // It would be listed for good, as dead.
      MethodUtils.invokeMethod(manager, true, "wipeDatanode", node);
    });
    discard(instance);
  }

  /** A folder that is half deleted must not be taken for a node's. */
  private void discard(String instance) throws IOException {
    Files.move(data.resolve(instance), discarded);
    FileUtil.fullyDelete(discarded.toFile());
  }

  private void locked(Daemons.Task change) throws Exception {
    namesystem.writeLock();
    try {
      change.run();
    } finally {
      namesystem.writeUnlock();
    }
  }
}
