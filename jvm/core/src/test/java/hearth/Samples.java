package hearth;

import java.util.Random;

/** Texts for seeded property tests. */
final class Samples {
  private Samples() {}

  static String pick(Random random, String... choices) {
    return choices[random.nextInt(choices.length)];
  }

  /** Up to {@code most} of the pieces, in any order and with repeats. */
  static String join(Random random, int most, String... pieces) {
    StringBuilder text = new StringBuilder();
    for (int count = random.nextInt(most + 1); count > 0; count--) {
      text.append(pick(random, pieces));
    }
    return text.toString();
  }
}
