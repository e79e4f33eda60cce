package hearth;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Method;
import java.nio.file.Path;
import java.util.Set;

/**
 * Changes classes that have no setting or hook for what Hearth needs. A patched jar or module would cost the class-data
 * archive, and the option -javaagent could be lost where users choose a JVM's options, so this loads itself.
 */
public final class Agent {
  private static Instrumentation instrumentation;

  private Agent() {}

  /** Java calls this, as the jar's manifest says. */
  public static void agentmain(String options, Instrumentation given) {
    instrumentation = given;
  }

  /**
   * Sends the class's calls of each "Class.method" to the static method of {@code hooks} that has the same name and
   * type. The object of a call comes first. Throws if the class makes no such call, so that no guard is lost unseen.
   */
  static synchronized void redirect(String className, Class<?> hooks, String... methods) {
    try {
      if (instrumentation == null) {
        load();
      }
      Class<?> caller = Class.forName(className, false, Agent.class.getClassLoader());
      open(caller.getModule(), caller.getPackageName());
      instrumentation.redefineClasses(new ClassDefinition(caller, Redirection.apply(caller, hooks, Set.of(methods))));
    } catch (Exception error) {
      throw new IllegalStateException(className + " could not be changed", error);
    }
  }

  /** As Java's launcher does for an executable jar. */
  private static void load() throws Exception {
    open(Instrumentation.class.getModule(), "sun.instrument");
    open(Object.class.getModule(), "jdk.internal.org.objectweb.asm");
    Path jar = Path.of(Agent.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    Class.forName("sun.instrument.InstrumentationImpl").getMethod("loadAgent", String.class).invoke(null, "" + jar);
  }

  static void open(Module module, String packageName) throws ReflectiveOperationException {
    Method open = Module.class.getDeclaredMethod("implAddOpens", String.class, Module.class);
    open.setAccessible(true);
    open.invoke(module, packageName, Agent.class.getModule());
  }
}
