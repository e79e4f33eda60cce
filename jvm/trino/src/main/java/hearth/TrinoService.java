package hearth;

import static com.google.inject.multibindings.Multibinder.newSetBinder;

import com.google.inject.Inject;
import com.google.inject.Injector;
import com.google.inject.Module;
import io.airlift.http.server.HttpServerInfo;
import io.airlift.http.server.TheServlet;
import io.trino.execution.QueryManager;
import io.trino.metadata.InternalNodeManager;
import io.trino.server.Server;
import jakarta.servlet.Filter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A cluster's Trino: coordinator and only worker. */
public final class TrinoService extends Server {
  @Inject private Injector injector;

  private TrinoService() {}

  /** The arguments are the default warehouse, Trino's folder of plugins, and the plugins to put in it. */
  public static void main(String[] args) {
    TrinoStartFailure failure = TrinoStartFailure.watch();
    try {
      // Hive and Spark make it with their first table, but Trino makes no table without it.
      Files.createDirectories(Path.of(args[0]));
      Path links = Files.createDirectories(Path.of(args[1]));
      for (String plugin : List.of(args).subList(2, args.length)) {
        link(Path.of(plugin), links);
      }
      new TrinoService().serve();
    } catch (Throwable error) {
      error.printStackTrace();
      failure.report(error);
    }
    System.exit(1);
  }

  private static void link(Path plugin, Path links) throws IOException {
    // Trino itself says so when a catalog names a connector that it lacks.
    if (Files.isDirectory(plugin)) {
      Files.createSymbolicLink(links.resolve(plugin.getFileName()), plugin);
    }
  }

  private void serve() throws IOException {
    start(Server.class.getPackage().getImplementationVersion());
    // Trino would otherwise take some seconds to learn that its own node has the catalogs.
    injector.getInstance(InternalNodeManager.class).refreshNodes();
    TrinoOrphans.cancelFromNowOn(injector.getInstance(QueryManager.class));
    int port = injector.getInstance(HttpServerInfo.class).getHttpUri().getPort();
    Report.write(Map.of("ready", "true", "web", Integer.toString(port)));
    Relay.serve(port, port);
  }

  @Override
  protected Iterable<? extends Module> getAdditionalModules() {
    Module module = binder -> {
      binder.requestInjection(this);
      var filters = newSetBinder(binder, Filter.class, TheServlet.class);
      filters.addBinding().to(TrinoGuard.class);
      filters.addBinding().to(TrinoPages.class);
    };
    return List.of(module);
  }
}
