package org.apache.hadoop.fs;

import java.util.Set;

/**
 * The Cloud Storage connector reads this constant of Hadoop 3.3.5 whenever a text, CSV or JSON file is opened, and
 * Spark 3.5 comes with Hadoop 3.3.4. Spark's jars are earlier on the class path, so a newer Hadoop's own class wins.
 */
public final class Options$OpenFileOptions {
  /** Hadoop 3.3.4 has no standard options. */
  public static final Set<String> FS_OPTION_OPENFILE_STANDARD_OPTIONS = Set.of();

  private Options$OpenFileOptions() {}
}
