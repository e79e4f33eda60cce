package org.apache.pig.org.roaringbitmap;

/**
 * Pig looks for this class's jar before each job on YARN, but its published jar leaves the class out. Only the Bloom
 * joins of Tez use its methods.
 */
public final class RoaringBitmap {
  private RoaringBitmap() {}
}
