package hearth;

import java.sql.DriverManager;
import java.util.List;
import java.util.ServiceLoader;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.spark.util.MutableURLClassLoader;

/** What holds on to the class loader of a {@link Resident}'s earlier job, and so would not find a later job's jars. */
final class Services {
  /** Null until a job has ended. */
  private static volatile List<Thread> pooledThreads;

  private Services() {}

  /** Between jobs. */
  static void forget() {
    Hidden.set(DriverManager.class, "driversInitialized", false);
    pooledThreads = Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getContextClassLoader() instanceof MutableURLClassLoader)
        .toList();
  }

  /** On a thread that has the job's class loader. */
  static void adopt() {
    if (pooledThreads != null) {
      ClassLoader loader = Thread.currentThread().getContextClassLoader();
      pooledThreads.forEach(thread -> thread.setContextClassLoader(loader));
      ServiceLoader<?> codecs = Hidden.get(CompressionCodecFactory.class, "CODEC_PROVIDERS");
      Hidden.set(codecs, "loader", loader);
      codecs.reload();
    }
  }
}
