package hearth;

import java.util.List;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hive.service.cli.session.HiveSessionHook;
import org.apache.hive.service.cli.session.HiveSessionHookContext;

/** Puts back, with a warning, the settings that ask for a part of Hive that is not installed. */
public final class HiveSettings implements HiveSessionHook {
  static final String NO_ACID = "Hearth's metastore has no transactions, so ACID tables cannot be used";
  private static final String IN_DRIVER = "Hearth runs this work in the driver";

  private record Fixed(String name, String value, String reason) {}

  private static final List<Fixed> FIXED = List.of(
      new Fixed("hive.execution.engine", "mr", "Hearth runs Hive on MapReduce"),
      new Fixed("hive.txn.manager", "org.apache.hadoop.hive.ql.lockmgr.DummyTxnManager", NO_ACID),
      new Fixed("hive.support.concurrency", "false", "Hearth's Hive takes no locks"),
      new Fixed("hive.exec.submitviachild", "false", IN_DRIVER),
      new Fixed("hive.exec.submit.local.task.via.child", "false", IN_DRIVER),
      new Fixed("hive.vectorized.execution.enabled", "false", "Hive 2.3 cannot vectorize today's ORC and Parquet"));

  private static volatile HiveConf session;

  /** For the site's settings, which the server reads as it starts. System properties win over those. */
  static void beforeServer() {
    restore(new HiveConf());
    FIXED.forEach(fixed -> System.setProperty(fixed.name(), fixed.value()));
    System.setProperty("hive.server2.session.hook", HiveSettings.class.getName());
  }

  /** For what a script has SET. */
  static void beforeStatement() {
    restore(session);
  }

  @Override
  public void run(HiveSessionHookContext context) {
    session = context.getSessionConf();
  }

  private static void restore(HiveConf conf) {
    for (Fixed fixed : FIXED) {
      String asked = conf.getTrimmed(fixed.name());
      if (!fixed.value().equalsIgnoreCase(asked)) {
        Launcher.warn(fixed.name() + "=" + asked + " is ignored: " + fixed.reason());
        conf.set(fixed.name(), fixed.value());
      }
    }
  }
}
