package hearth;

import java.net.InetSocketAddress;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.v2.api.MRClientProtocol;
import org.apache.hadoop.mapreduce.v2.app.AppContext;
import org.apache.hadoop.mapreduce.v2.app.MRAppMaster;
import org.apache.hadoop.mapreduce.v2.app.TaskAttemptListener;
import org.apache.hadoop.mapreduce.v2.app.client.ClientService;
import org.apache.hadoop.mapreduce.v2.app.client.MRClientService;
import org.apache.hadoop.mapreduce.v2.app.rm.preemption.AMPreemptionPolicy;
import org.apache.hadoop.mapreduce.v2.jobhistory.JHAdminConfig;
import org.apache.hadoop.mapreduce.v2.util.MRWebAppUtil;
import org.apache.hadoop.yarn.YarnUncaughtExceptionHandler;
import org.apache.hadoop.yarn.api.ApplicationConstants;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.ipc.YarnRPC;

/** MapReduce's application master, on loopback. The stock one listens on every interface, with unguarded web pages. */
public final class AppMaster extends MRAppMaster {
  private AppMaster(ContainerId container) {
    super(container.getApplicationAttemptId(), container, System.getenv("NM_HOST"),
        Integer.parseInt(System.getenv("NM_PORT")), nodeWebPort(),
        Long.parseLong(System.getenv(ApplicationConstants.APP_SUBMIT_TIME_ENV)));
  }

  public static void main(String[] args) {
    try {
      Thread.setDefaultUncaughtExceptionHandler(new YarnUncaughtExceptionHandler());
      LocalHost.makeLoopback();
      Peers.admitOnlyOwnUser();
      // Without this, the master's own calls to exit do nothing.
      FieldUtils.writeStaticField(MRAppMaster.class, "mainStarted", true, true);
      JobConf conf = new JobConf(new YarnConfiguration());
      conf.addResource(new Path(MRJobConfig.JOB_CONF_FILE));
      conf.set(YarnConfiguration.RM_SCHEDULER_ADDRESS, System.getenv(Containers.SCHEDULER));
      conf.set(JHAdminConfig.MR_HISTORY_WEBAPP_ADDRESS, System.getenv(Containers.HISTORY_WEB));
      conf.set(MRJobConfig.USER_NAME, System.getenv("USER"));
      MRWebAppUtil.initialize(conf);
      AppMaster master = new AppMaster(ContainerId.fromString(System.getenv("CONTAINER_ID")));
      initAndStartAppMaster(master, conf, System.getenv("USER"));
    } catch (Throwable error) {
      // YARN puts the end of standard error in the application's diagnostics.
      error.printStackTrace();
      System.exit(1);
    }
  }

  private static int nodeWebPort() {
    return Integer.parseInt(System.getenv("NM_HTTP_PORT"));
  }

  @Override
  protected ClientService createClientService(AppContext context) {
    return new ForClients(context);
  }

  @Override
  protected TaskAttemptListener createTaskAttemptListener(AppContext context, AMPreemptionPolicy preemption) {
    try {
      byte[] spillKey = (byte[]) FieldUtils.readField(this, "encryptedSpillKey", true);
      return new TaskListener(context, jobTokenSecretManager, getRMHeartbeatHandler(), preemption, spillKey);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }

  private static final class ForClients extends MRClientService {
    private final AppContext context;
    private Server server;

    ForClients(AppContext context) {
      super(context);
      this.context = context;
    }

    @Override
    protected void serviceStart() throws Exception {
      server = YarnRPC.create(getConfig()).getServer(MRClientProtocol.class,
          FieldUtils.readField(this, "protocolHandler", true), new InetSocketAddress("127.0.0.1", 0), getConfig(),
          context.getClientToAMTokenSecretManager(), 1);
      server.start();
    }

    @Override
    protected void serviceStop() {
      if (server != null) {
        server.stop();
      }
    }

    @Override
    public InetSocketAddress getBindAddress() {
      return server.getListenerAddress();
    }

    /** The node manager's pages have the master's logs. */
    @Override
    public int getHttpPort() {
      return nodeWebPort();
    }
  }
}
