package hearth;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEventType;

/** Reports the applications of Hearth's jobs, and ends those whose job's lease has gone. */
final class Applications {
  /** What marks a job's unit among an application's tags. */
  static final String TAG_PREFIX = "hearth-unit-";

  private static final Set<YarnApplicationState> ENDED =
      Set.of(YarnApplicationState.FINISHED, YarnApplicationState.FAILED, YarnApplicationState.KILLED);
  private static final int MAX_NAME_LENGTH = 200;

  record Entry(String tag, String id, String name, String state, double progress, boolean active) {}

  private final ResourceManager resourceManager;
  private List<Entry> reported;

  Applications(ResourceManager resourceManager) {
    this.resourceManager = resourceManager;
  }

  /** Returns whether any application is active, a job's or not. */
  boolean observe() throws IOException {
    List<RMApp> all = new ArrayList<>(resourceManager.getRMContext().getRMApps().values());
    all.sort(Comparator.comparing(RMApp::getApplicationId));
    List<Entry> entries = new ArrayList<>();
    boolean anyActive = false;
    for (RMApp application : all) {
      YarnApplicationState state = application.createApplicationState();
      boolean hasEnded = ENDED.contains(state);
      Optional<String> unit = unitOf(application);
      boolean isActive = !hasEnded || Containers.anyOf(application.getApplicationId());
      anyActive |= isActive;
      if (unit.isEmpty()) {
        continue;
      }
      if (isActive && !Files.exists(Path.of(System.getenv("HEARTH_LEASE").replace("{}", unit.get())))) {
        end(application, hasEnded);
      }
      // Each change is a write to the server's store.
      double progress = hasEnded ? 1 : Math.floor(application.getProgress() * 20) / 20;
      String name = StringUtils.abbreviate(application.getName(), MAX_NAME_LENGTH);
      String id = application.getApplicationId().toString();
      entries.add(new Entry(unit.get(), id, name, state.name(), progress, isActive));
    }
    if (!entries.equals(reported)) {
      Report.write(Map.of("applications", new ObjectMapper().writeValueAsString(entries)));
      reported = entries;
    }
    return anyActive;
  }

  private static Optional<String> unitOf(RMApp application) {
    return application.getApplicationTags().stream()
        .filter(tag -> tag.matches(TAG_PREFIX + "[\\w-][\\w.-]*"))
        .map(tag -> tag.substring(TAG_PREFIX.length()))
        .findFirst();
  }

  /** Processes go second, or YARN would try the application again. A finished master lingers for seconds. */
  private void end(RMApp application, boolean hasEnded) {
    if (hasEnded) {
      Containers.killAllOf(application.getApplicationId());
    } else {
      resourceManager.getRMContext().getDispatcher().getEventHandler()
          .handle(new RMAppEvent(application.getApplicationId(), RMAppEventType.KILL, "Its Dataproc job has ended."));
    }
  }
}
