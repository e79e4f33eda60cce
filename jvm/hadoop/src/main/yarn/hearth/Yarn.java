package hearth;

import com.google.inject.servlet.GuiceFilter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.ipc.ProtobufRpcEngine2;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.v2.api.HSClientProtocol;
import org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB;
import org.apache.hadoop.mapreduce.v2.api.impl.pb.service.HSClientProtocolPBServiceImpl;
import org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.util.Shell;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.proto.HSClientProtocol.HSClientProtocolService;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;

/** A cluster's resource manager, node managers and job history server. The argument is the cluster's folder. */
public final class Yarn {
  private final Path cluster;
  private final Path folder;
  private final Configuration conf = new YarnConfiguration(new JobConf());
  private final GuardedResourceManager resourceManager = new GuardedResourceManager();
  private final Map<String, NodeManager> nodeManagers = new ConcurrentHashMap<>();

  private Yarn(Path cluster) throws IOException {
    this.cluster = cluster;
    folder = plainCurrentFolder().resolve("nodes");
  }

  public static void main(String[] args) {
    Daemons.run("YARN", () -> new Yarn(Path.of(args[0])).serve());
  }

  /** Node managers and tasks take their folders' paths for URIs and for words of a shell, so a space breaks them. */
  private static Path plainCurrentFolder() throws IOException {
    Path current = Path.of("").toAbsolutePath();
    if (current.toString().matches("[\\w./-]+")) {
      return current;
    }
    if (Shell.LINUX) {
      return Path.of("/proc", Long.toString(ProcessHandle.current().pid()), "cwd");
    }
    Path link = Files.createTempDirectory(Path.of("/tmp"), "hearth").resolve("yarn");
    link.getParent().toFile().deleteOnExit();
    link.toFile().deleteOnExit();
    return Files.createSymbolicLink(link, current);
  }

  private void serve() throws Exception {
    Daemons.prepare(conf);
    Archives.limitInHadoop();
    int webPort = startResourceManager();
    RPC.Server clients = (RPC.Server) resourceManager.getClientRMService().getServer();
    String historyPort = Integer.toString(startHistoryServer(clients));
    conf.set(Containers.SCHEDULER, conf.get(YarnConfiguration.RM_SCHEDULER_ADDRESS));
    conf.set(Containers.HISTORY_WEB, "127.0.0.1:" + historyPort);
    conf.set("yarn.log.server.url", "http://127.0.0.1:" + historyPort + "/jobhistory/logs");
    followWorkers();
    while (resourceManager.getResourceScheduler().getNumClusterNodes() < nodeManagers.size()) {
      Thread.sleep(10);
    }

    Applications applications = new Applications(resourceManager);
    applications.observe();
    Daemons.repeat("YARN's applications", () -> {
      if (!applications.observe()) {
        return 100;
      }
      // Containers are given out at heartbeats, which are slow so that an idle cluster costs nothing.
      nodeManagers.values().forEach(node -> node.getNodeStatusUpdater().sendOutofBandHeartBeat());
      return 50;
    });
    Daemons.repeat("YARN's node managers", () -> {
      followWorkers();
      return 250;
    });
    Report.write(Map.of(
        "ready", "true", "web", Integer.toString(webPort), "web.jobhistory", historyPort));
    Relay.serve(clients.getPort(), webPort);
  }

  private int startResourceManager() throws Exception {
    List.of("address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address")
        .forEach(key -> conf.set(YarnConfiguration.RM_PREFIX + key, LocalHost.ANY_PORT));
    conf.set(YarnConfiguration.RM_HOSTNAME, "127.0.0.1");
    // Otherwise these are under /tmp, where every cluster would share them and any user could put their own.
    List.of("node-labels", "node-attribute")
        .forEach(name -> conf.set("yarn." + name + ".fs-store.root-dir", "file://" + folder.resolveSibling(name)));
    // With this it writes the web port that it got into its settings, as it does for its other ports.
    conf.setBoolean(YarnConfiguration.IS_MINI_YARN_CLUSTER, true);
    conf.setBoolean(YarnConfiguration.RM_SCHEDULER_INCLUDE_PORT_IN_NODE_NAME, false);
    int webPort = start(resourceManager, conf);
    // It has kept port 0 for applications' tracking URLs.
    FieldUtils.writeField(resourceManager.getRMContext(), "proxyHostAndPort", "localhost:" + webPort, true);
    return webPort;
  }

  /** Clients know one port, so the resource manager's serves the history server's protocol too. */
  private int startHistoryServer(RPC.Server clients) throws Exception {
    Configuration own = new YarnConfiguration(conf);
    List.of("address", "admin.address", "webapp.address")
        .forEach(key -> own.set("mapreduce.jobhistory." + key, LocalHost.ANY_PORT));
    JobHistoryServer server = new JobHistoryServer();
    int webPort = start(server, own);
    HSClientProtocol history = (HSClientProtocol) server.getClientService().getClientHandler();
    RPC.setProtocolEngine(conf, HSClientProtocolPB.class, ProtobufRpcEngine2.class);
    clients.addProtocol(RPC.RpcKind.RPC_PROTOCOL_BUFFER, HSClientProtocolPB.class,
        HSClientProtocolService.newReflectiveBlockingService(new HSClientProtocolPBServiceImpl(history)));
    return webPort;
  }

  private void followWorkers() throws Exception {
    List<String> workers = Daemons.workers(cluster, false);
    for (String instance : workers) {
      if (!nodeManagers.containsKey(instance)) {
        startNodeManager(instance);
      } else if (!nodeManagers.get(instance).isInState(Service.STATE.STARTED)) {
        throw new IllegalStateException("the node manager of " + instance + " has stopped");
      }
    }
    for (String instance : nodeManagers.keySet()) {
      if (!workers.contains(instance)) {
        nodeManagers.remove(instance).stop();
        Containers.killAllOn(instance);
        Report.remove("web.yarn-" + instance);
        FileUtil.fullyDelete(folder.resolve(instance).resolve("local").toFile());
      }
    }
  }

  private void startNodeManager(String instance) throws Exception {
    Configuration own = new YarnConfiguration(conf);
    List.of("address", "localizer.address", "webapp.address")
        .forEach(key -> own.set(YarnConfiguration.NM_PREFIX + key, LocalHost.ANY_PORT));
    own.set(YarnConfiguration.NM_LOCAL_DIRS, folder.resolve(instance).resolve("local").toString());
    own.set(YarnConfiguration.NM_LOG_DIRS, folder.resolve(instance).resolve("logs").toString());
    own.set(YarnConfiguration.NM_USER_HOME_DIR, System.getenv().getOrDefault("HOME", folder.toString()));
    own.set(YarnConfiguration.NM_CONTAINER_EXECUTOR, Containers.class.getName());
    own.set(YarnConfiguration.NM_AUX_SERVICES, Shuffle.NAME);
    own.set(YarnConfiguration.NM_AUX_SERVICE_FMT.formatted(Shuffle.NAME), Shuffle.class.getName());
    own.set(Containers.INSTANCE, instance);
    NodeManager node = resourceManager.newNodeManager();
    Report.write(Map.of("web.yarn-" + instance, Integer.toString(start(node, own))));
    nodeManagers.put(instance, node);
  }

  /** Returns the daemon's web port. One daemon starts at a time. */
  private static int start(Service daemon, Configuration conf) throws Exception {
    daemon.init(conf);
    daemon.start();
    // Guice keeps a server's pages in a static field, so the next daemon's would replace them.
    Object filter = WebGuard.newest.getWebAppContext().getServletHandler().getFilter("guice").getFilter();
    FieldUtils.writeField(
        filter, "injectedPipeline", FieldUtils.readStaticField(GuiceFilter.class, "pipeline", true), true);
    return WebGuard.newest.getConnectorAddress(0).getPort();
  }
}
