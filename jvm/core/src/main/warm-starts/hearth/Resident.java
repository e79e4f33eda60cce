package hearth;

import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * A warm JVM: runs drivers or executors, one after another. Whatever it cannot undo ends it, just as a cold JVM would
 * have ended, so that the job's exit code is the JVM's own.
 */
public final class Resident {
  /** A job that follows another this closely does not wait for a collection. */
  private static final Duration PAUSE = Duration.ofMillis(500);
  /** Collections close the connections that Hive's clients leave open. */
  private static final int MOST_JOBS_BETWEEN_COLLECTIONS = 10;
  /** The server releases a JVM sooner. This is for one whose server has gone. */
  private static final Duration LONGEST_WAIT = Duration.ofMinutes(11);
  /** What Hadoop gives a hook. */
  private static final Duration LONGEST_END = Duration.ofSeconds(30);

  private final Surroundings surroundings = new Surroundings();
  private final Door door = new Door();
  private final Leftovers leftovers = new Leftovers();
  private int jobsSinceCollection;

  private Resident() throws IOException, ClassNotFoundException {
    // Java points the standard streams elsewhere when it takes a socket from them.
    surroundings.leaveOutput();
  }

  /** The argument, if there is one, is a file with a command to warm up with. */
  public static void main(String[] args) {
    try {
      Resident resident = new Resident();
      if (args.length > 0) {
        resident.host(Guest.ofNobody(Command.read(new File(args[0]))));
      }
      while (true) {
        resident.host(resident.nextGuest());
      }
    } catch (Throwable error) {
      error.printStackTrace();
      System.exit(1);
    }
  }

  private Guest nextGuest() throws IOException, InterruptedException {
    Optional<Guest> guest = door.next(PAUSE);
    if (jobsSinceCollection >= (guest.isEmpty() ? 1 : MOST_JOBS_BETWEEN_COLLECTIONS)) {
      System.gc();
      jobsSinceCollection = 0;
    }
    if (guest.isEmpty()) {
      door.announceIdle();
      guest = door.next(LONGEST_WAIT);
    }
    if (guest.isEmpty()) {
      leave("no job came");
    }
    return guest.get();
  }

  private void host(Guest guest) throws Exception {
    Command command = guest.command();
    boolean isExecutor = command.main().equals(ResidentExecutor.MAIN);
    guest.process().ifPresent(surroundings::enterOutput);
    surroundings.enter(command);
    try (Verdict verdict = Verdict.of(command, !isExecutor)) {
      guest.start();
      int exitCode = inNewThread(command, isExecutor);
      if (exitCode != 0 || leftovers.hasForeignCode()) {
        System.exit(exitCode);
      }
      // A context says that it was given jars as it stops.
      if (!endsInTime() || leftovers.hasForeignCode()) {
        System.exit(0);
      }
      leftovers.killProcesses();
      SparkState.drainOutput();
      surroundings.leaveOutput();
      // A driver may go on after its executors, and even start others, which must not wait here for it.
      if (isExecutor) {
        guest.finish();
      }
      if (!verdict.settle()) {
        leave("its driver did not end cleanly");
      }
    }
    if (guest.process().isPresent()) {
      door.reopen();
    }
    if (!isExecutor) {
      guest.finish();
    }
    SparkState.forget();
    surroundings.leave();
    leftovers.find().ifPresent(this::leave);
    jobsSinceCollection++;
  }

  /** A thread of its own keeps a job from the thread-local state of the last. */
  private static int inNewThread(Command command, boolean isExecutor) throws ExecutionException, InterruptedException {
    String[] arguments = command.arguments().toArray(String[]::new);
    FutureTask<Integer> program = new FutureTask<>(() -> {
      SparkState.begin();
      return isExecutor ? ResidentExecutor.run(arguments) : Driver.run(arguments[0]);
    });
    Thread thread = new Thread(program, "main");
    thread.start();
    thread.join();
    return program.get();
  }

  /** As with the hooks of a JVM that ends, neither an error nor a long wait here fails the job. */
  private static boolean endsInTime() throws InterruptedException {
    FutureTask<Void> end = new FutureTask<>(() -> {
      SparkState.end();
      return null;
    });
    Thread thread = new Thread(end, "shutdown-hook");
    thread.start();
    try {
      end.get(LONGEST_END.toSeconds(), TimeUnit.SECONDS);
      thread.join();
      return true;
    } catch (ExecutionException | TimeoutException error) {
      Launcher.warn("Spark did not stop cleanly: " + error);
      return false;
    }
  }

  private void leave(String reason) {
    door.close();
    System.err.println("This JVM is not used again: " + reason);
    System.exit(0);
  }
}
