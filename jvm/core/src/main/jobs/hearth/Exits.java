package hearth;

import java.lang.StackWalker.StackFrame;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/**
 * Says so when a program fails by exiting, so that the server does not take an error that it had handled for the cause.
 * A shutdown hook would learn neither the code nor the place.
 */
final class Exits {
  /** What lies between a program and the JVM's exit. */
  private static final Pattern GO_BETWEEN =
      Pattern.compile("(java|jdk|sun|scala|kotlin|py4j)\\..*|hearth\\.Exits|org\\.apache\\.hadoop\\.util\\.ExitUtil");
  /** These print their own reasons. */
  private static final Pattern ENGINE = Pattern.compile("hearth\\..*|org\\.apache\\.spark\\.(?!examples\\.).*");

  private static boolean isWatching;
  private static volatile Supplier<String> knownCause;
  private static volatile Path explained;

  private Exits() {}

  /** For a program in this JVM. {@code cause} gives null if the engine knows of none. */
  static void watch(Supplier<String> cause) {
    start();
    knownCause = cause;
    explained = null;
  }

  /** For a program in a process of its own, whose code Spark exits with. It makes the file if it says why it ends. */
  static void watchScript(Path file) {
    watch(() -> null);
    explained = file;
  }

  private static synchronized void start() {
    if (!isWatching) {
      Agent.redirect("java.lang.Runtime", Exits.class, "Shutdown.exit", "Shutdown.halt");
      isWatching = true;
    }
  }

  /** Stands for the JDK's own, as does the next. */
  static void exit(int code) throws ReflectiveOperationException {
    end("exit", code);
  }

  static void halt(int code) throws ReflectiveOperationException {
    end("halt", code);
  }

  private static void end(String how, int code) throws ReflectiveOperationException {
    try {
      if (code != 0) {
        explain(code);
      }
    } catch (Throwable error) {
      // Not even a full heap may keep the JVM from ending.
    }
    Method end = Class.forName("java.lang.Shutdown").getDeclaredMethod(how, int.class);
    end.setAccessible(true);
    end.invoke(null, code);
  }

  private static void explain(int code) throws InterruptedException {
    Optional<StackFrame> caller = StackWalker.getInstance()
        .walk(frames -> frames.filter(frame -> !GO_BETWEEN.matcher(frame.getClassName()).matches()).findFirst());
    String name = caller.map(StackFrame::getClassName).orElse("");
    if (explained != null && name.matches("org\\.apache\\.spark\\.(util\\.CommandLine|deploy\\.SparkSubmit).*")) {
      SparkState.drainOutput();
      if (!Files.exists(explained)) {
        print(code, "");
      }
    } else if (!ENGINE.matcher(name).matches()) {
      String cause = knownCause.get();
      if (cause == null) {
        print(code, caller.map(Exits::place).orElse(""));
      } else {
        new JobError(cause).print();
      }
    }
  }

  private static String place(StackFrame frame) {
    String file = frame.getFileName() == null ? frame.getClassName() : frame.getFileName();
    String line = frame.getLineNumber() < 0 ? "" : ", line " + frame.getLineNumber();
    return " at " + file + line + ", in " + frame.getMethodName();
  }

  /** The server finds this line by its start. The program's own last line may have no end. */
  private static void print(int code, String place) {
    System.out.flush();
    System.err.println("Hearth: the program exited with code " + (code & 0xff) + place);
  }
}
