package org.apache.spark.examples;

import java.util.Arrays;
import java.util.TreeMap;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Prints each space-separated word of a text file with its count. */
public final class JavaWordCount {
  private JavaWordCount() {}

  public static void main(String[] args) {
    if (args.length < 1) {
      throw new IllegalArgumentException("JavaWordCount needs one argument: the file to read");
    }
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("JavaWordCount"))) {
      var counts = spark.textFile(args[0])
          .flatMap(line -> Arrays.asList(line.split(" ")).iterator())
          .mapToPair(word -> new Tuple2<>(word, 1L))
          .reduceByKey(Long::sum)
          .collectAsMap();
      new TreeMap<>(counts).forEach((word, count) -> System.out.println(word + ": " + count));
    }
  }
}
