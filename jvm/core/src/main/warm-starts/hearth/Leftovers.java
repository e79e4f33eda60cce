package hearth;

import java.io.File;
import java.lang.management.ManagementFactory;
import java.security.Provider;
import java.security.Security;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import py4j.reflection.CurrentThreadClassLoadingStrategy;
import py4j.reflection.ReflectionUtil;

/** Looks for what a job has left in a {@link Resident} that cannot be put back. */
final class Leftovers {
  /** Classes that Python and SQL may name: they have no state that outlives a job, or it is put back. */
  private static final Pattern HARMLESS_CLASS = Pattern.compile(String.join("|",
      "(org\\.apache\\.spark|scala|py4j|org\\.apache\\.(logging\\.)?log4j|org\\.slf4j)\\..*",
      "org\\.apache\\.hadoop\\.(conf|fs|io|mapred|mapreduce|security)\\..*",
      "java\\.(io|math|nio|text|time|lang\\.management|util\\.logging)\\..*",
      "java\\.util\\.[^.]*",
      "java\\.lang\\.(?!Class|Module|Runtime$|SecurityManager|ThreadGroup)[^.]*",
      "java\\.net\\.(CookieHandler|InetAddress|URI)",
      "java\\.security\\.Security",
      "java\\.sql\\.(Date|Time|Timestamp|Types)"));

  /** Threads that belong to no job, and those of a stopped context that end within seconds. */
  private static final Pattern HARMLESS_THREAD = Pattern.compile(String.join("|",
      "(rpc|shuffle|files)-(boss|client|server|chunk-fetch-handler)-.*",
      "globalEventExecutor-.*",
      "(Worker|Writer) Monitor for .*",
      "process reaper.*",
      "Keep-Alive-.*",
      "Cleaner-\\d+",
      "Attach Listener",
      "(ExportComponent|OpenCensus)\\..*",
      "org\\.apache\\.hadoop\\.fs\\.FileSystem\\$Statistics\\$StatisticsDataReferenceCleaner"));

  private static final long THREADS_END_WITHIN_MS = 1500;
  private static final int MOST_THREADS = 500;
  private static final int MOST_OPEN_FILES = 2000;
  private static final long MOST_NON_HEAP_BYTES = 768L << 20;

  private static volatile boolean hasForeignCode;

  /** The leader of this JVM's session, and not its parent, which is any process once the supervisor is killed. */
  private final ProcessHandle supervisor = ProcessHandle.of(Libc.call("getsid", 0)).orElseThrow();
  private final Set<Thread> ownThreads = Thread.getAllStackTraces().keySet();
  private final List<Provider> providers = List.of(Security.getProviders());
  private volatile String unusualClass;

  Leftovers() {
    ReflectionUtil.setClassLoadingStrategy(new CurrentThreadClassLoadingStrategy() {
      @Override
      public Class<?> classForName(String name) throws ClassNotFoundException {
        Class<?> found = super.classForName(name);
        if (!isHarmless(name)) {
          unusualClass = name;
        }
        return found;
      }
    });
    SqlReflection.isWanted = true;
  }

  static boolean isHarmless(String className) {
    return HARMLESS_CLASS.matcher(className).matches();
  }

  static void noteForeignCode() {
    hasForeignCode = true;
  }

  boolean hasForeignCode() {
    return hasForeignCode;
  }

  /** The supervisor adopts whatever detaches itself, so its descendants are all that the job started. */
  void killProcesses() {
    // Without its supervisor, nothing would record the end of this JVM, and the supervisor's id may be another's.
    if (!supervisor.isAlive()) {
      System.exit(0);
    }
    // A process may start another before the signal reaches it.
    Set<ProcessHandle> seen = new HashSet<>(Set.of(ProcessHandle.current()));
    List<ProcessHandle> found;
    do {
      found = supervisor.descendants().filter(seen::add).toList();
      found.forEach(ProcessHandle::destroyForcibly);
    } while (!found.isEmpty());
  }

  /** Why the JVM cannot be used again, if it cannot. */
  Optional<String> find() throws InterruptedException {
    if (unusualClass != null) {
      return Optional.of("the job used " + unusualClass);
    }
    if (!providers.equals(List.of(Security.getProviders()))) {
      return Optional.of("the job changed the security providers");
    }
    Set<Thread> threads = Thread.getAllStackTraces().keySet();
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(THREADS_END_WITHIN_MS);
    List<String> left = new ArrayList<>();
    for (Thread thread : threads) {
      if (!isHarmless(thread)) {
        TimeUnit.NANOSECONDS.timedJoin(thread, deadline - System.nanoTime());
        if (!isHarmless(thread)) {
          left.add(thread.getName() + " at " + List.of(thread.getStackTrace()));
        }
      }
    }
    if (!left.isEmpty()) {
      return Optional.of("the job left these threads:\n" + String.join("\n", left));
    }
    boolean hasMountedUp = threads.size() > MOST_THREADS
        || new File("/proc/self/fd").list().length > MOST_OPEN_FILES
        || ManagementFactory.getMemoryMXBean().getNonHeapMemoryUsage().getUsed() > MOST_NON_HEAP_BYTES;
    return hasMountedUp ? Optional.of("its threads, open files or classes have mounted up") : Optional.empty();
  }

  private boolean isHarmless(Thread thread) {
    if (ownThreads.contains(thread) || !thread.isAlive() || HARMLESS_THREAD.matcher(thread.getName()).matches()) {
      return true;
    }
    // A pool's thread that waits for work, unless the pool has a schedule.
    List<String> calls = Arrays.stream(thread.getStackTrace()).map(StackTraceElement::toString).toList();
    return calls.stream().anyMatch(call -> call.contains("ThreadPoolExecutor.getTask") || call.contains("Pool.awaitWork"))
        && calls.stream().noneMatch(call -> call.contains("DelayedWorkQueue"));
  }
}
