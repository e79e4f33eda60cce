package hearth;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationResponse;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.api.ResourceTracker;
import org.apache.hadoop.yarn.server.nodemanager.Context;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.nodemanager.NodeStatusUpdater;
import org.apache.hadoop.yarn.server.nodemanager.NodeStatusUpdaterImpl;
import org.apache.hadoop.yarn.server.nodemanager.health.NodeHealthCheckerService;
import org.apache.hadoop.yarn.server.resourcemanager.ClientRMService;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/** A resource manager that runs applications only for clients with the cluster's secret. */
final class GuardedResourceManager extends ResourceManager {
  @Override
  protected ClientRMService createClientRMService() {
    return new ClientRMService(rmContext, scheduler, rmAppManager, applicationACLsManager, queueACLsManager,
        rmContext.getRMDelegationTokenSecretManager()) {
      @Override
      public SubmitApplicationResponse submitApplication(SubmitApplicationRequest request)
          throws YarnException, IOException {
        ContainerLaunchContext master = request.getApplicationSubmissionContext().getAMContainerSpec();
        Map<String, String> variables = new HashMap<>(master == null ? Map.of() : master.getEnvironment());
        if (!WebGuard.isSecret(variables.remove(WebGuard.SECRET_VARIABLE))) {
          throw new YarnException("Only MapReduce jobs that this cluster's own jobs submit may run here.");
        }
        master.setEnvironment(variables);
        return super.submitApplication(request);
      }
    };
  }

  /** Whoever registers as a node is given the keys that start containers, so that port is closed. */
  @Override
  protected void serviceStart() throws Exception {
    super.serviceStart();
    ((Server) FieldUtils.readField(getResourceTrackerService(), "server", true)).stop();
  }

  /** One that calls this resource manager directly. */
  NodeManager newNodeManager() {
    return new NodeManager() {
      @Override
      protected NodeStatusUpdater createNodeStatusUpdater(
          Context context, Dispatcher dispatcher, NodeHealthCheckerService health) {
        return new NodeStatusUpdaterImpl(context, dispatcher, health, metrics) {
          @Override
          protected ResourceTracker getRMClient() {
            return getResourceTrackerService();
          }

          @Override
          protected void stopRMProxy() {}
        };
      }
    };
  }
}
