package org.apache.hadoop.hive.llap.security;

/**
 * Spark 4 leaves out the jar with this type. Without it the metastore cannot load Hive's functions, which it needs
 * when a Hive query chooses partitions with one, such as LIKE.
 */
public interface LlapSigner$Signable {}
