package org.apache.spark.examples;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;

/** Estimates pi from random points in a square. The optional argument is the number of tasks. */
public final class SparkPi {
  private static final int POINTS_PER_TASK = 100_000;

  private SparkPi() {}

  public static void main(String[] args) {
    int tasks = args.length > 0 ? Integer.parseInt(args[0]) : 2;
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf().setAppName("Spark Pi"))) {
      List<Integer> taskNumbers = IntStream.range(0, tasks).boxed().toList();
      long hits = spark.parallelize(taskNumbers, tasks).map(task -> pointsInCircle()).reduce(Long::sum);
      System.out.println("Pi is roughly " + 4.0 * hits / ((long) tasks * POINTS_PER_TASK));
    }
  }

  private static long pointsInCircle() {
    SplittableRandom random = new SplittableRandom();
    long hits = 0;
    for (int point = 0; point < POINTS_PER_TASK; point++) {
      double x = random.nextDouble();
      double y = random.nextDouble();
      hits += x * x + y * y <= 1 ? 1 : 0;
    }
    return hits;
  }
}
