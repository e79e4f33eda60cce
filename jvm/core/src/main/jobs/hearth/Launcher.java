package hearth;

import java.nio.file.Path;

/** How every kind of driver starts and ends. */
final class Launcher {
  private Launcher() {}

  interface Program {
    void run(Plan plan, Path planFile) throws Throwable;
  }

  static void run(String planFile, Program program) {
    // A thread that the program left behind must not keep the job running.
    System.exit(exitCodeOf(planFile, program));
  }

  /** Prints the plan's warnings and runs the program. The code is 0 only if that returns. */
  static int exitCodeOf(String planFile, Program program) {
    try {
      Plan plan = Plan.read(planFile);
      plan.warnings().forEach(Launcher::warn);
      program.run(plan, Path.of(planFile));
      return 0;
    } catch (JobError error) {
      error.print();
    } catch (Throwable error) {
      Thread.currentThread().getThreadGroup().uncaughtException(Thread.currentThread(), error);
    }
    return 1;
  }

  static void warn(String warning) {
    System.err.println("WARNING: " + warning);
  }
}
