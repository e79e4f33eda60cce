package org.apache.hadoop.hive.ql.util;

/**
 * Estimates of objects' sizes on a 64-bit JVM, in bytes, for Hive's statistics. It stands before the class of this name
 * in hive-storage-api, whose version for today's ORC lacks methods that Hive 2.3 calls.
 */
public enum JavaDataModel {
  JAVA64;

  private static final int WORD = 8;
  private static final int OBJECT = 4 * WORD;
  private static final int ARRAY = 5 * WORD;

  public static JavaDataModel get() {
    return JAVA64;
  }

  public static int alignUp(int value, int multiple) {
    return (int) alignUp((long) value, (long) multiple);
  }

  public static long alignUp(long value, long multiple) {
    return Math.floorDiv(value + multiple - 1, multiple) * multiple;
  }

  public int memoryAlign() {
    return WORD;
  }

  public int ref() {
    return WORD;
  }

  public int primitive1() {
    return Integer.BYTES;
  }

  public int primitive2() {
    return Long.BYTES;
  }

  public int object() {
    return OBJECT;
  }

  public int array() {
    return ARRAY;
  }

  public int arrayList() {
    return OBJECT + WORD + ARRAY;
  }

  public int linkedListBase() {
    return OBJECT + 2 * WORD;
  }

  public int linkedListEntry() {
    return OBJECT + 2 * WORD;
  }

  public int hashMapBase() {
    return OBJECT + 4 * WORD + ARRAY;
  }

  public int hashMapEntry() {
    return OBJECT + 2 * WORD;
  }

  public int hashMap(int entries) {
    return hashMapBase() + entries * hashMapEntry();
  }

  public int hashSetBase() {
    return OBJECT + hashMapBase();
  }

  public int hashSetEntry() {
    return hashMapEntry();
  }

  public int lengthForRandom() {
    return 2 * OBJECT + 3 * WORD;
  }

  public int lengthOfDate() {
    return OBJECT + 3 * WORD;
  }

  public int lengthOfTimestamp() {
    return OBJECT + WORD;
  }

  public int lengthOfDecimal() {
    return 2 * OBJECT + 6 * WORD;
  }

  public int lengthFor(String text) {
    return lengthForStringOfLength(text.length());
  }

  public int lengthForStringOfLength(int length) {
    return OBJECT + 3 * Integer.BYTES + ARRAY + length;
  }

  public int lengthForBooleanArrayOfSize(int length) {
    return arrayOf(length, 1);
  }

  public int lengthForByteArrayOfSize(int length) {
    return arrayOf(length, Byte.BYTES);
  }

  public int lengthForIntArrayOfSize(int length) {
    return arrayOf(length, Integer.BYTES);
  }

  public int lengthForLongArrayOfSize(int length) {
    return arrayOf(length, Long.BYTES);
  }

  public int lengthForDoubleArrayOfSize(int length) {
    return arrayOf(length, Double.BYTES);
  }

  public int lengthForObjectArrayOfSize(int length) {
    return arrayOf(length, WORD);
  }

  public int lengthForDateArrayOfSize(int length) {
    return arrayOf(length, lengthOfDate());
  }

  public int lengthForTimestampArrayOfSize(int length) {
    return arrayOf(length, lengthOfTimestamp());
  }

  public int lengthForDecimalArrayOfSize(int length) {
    return arrayOf(length, lengthOfDecimal());
  }

  private static int arrayOf(int length, int elementBytes) {
    return (int) Math.min(Integer.MAX_VALUE, alignUp(ARRAY + (long) length * elementBytes, WORD));
  }
}
