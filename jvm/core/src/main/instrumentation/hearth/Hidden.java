package hearth;

import java.lang.reflect.Field;
import org.apache.commons.lang3.reflect.FieldUtils;

/** Private state of the JDK, Spark and Hadoop. A field that is missing throws, which ends a {@link Resident}. */
final class Hidden {
  private Hidden() {}

  /** The owner of a static field is its class. */
  @SuppressWarnings("unchecked")
  static <T> T get(Object owner, String name) {
    try {
      return (T) field(owner, name).get(owner);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }

  static void set(Object owner, String name, Object value) {
    try {
      field(owner, name).set(owner, value);
    } catch (IllegalAccessException error) {
      throw new IllegalStateException(error);
    }
  }

  /** Scala prefixes the name of a private field that an inner class uses. */
  private static Field field(Object owner, String name) {
    Class<?> type = owner instanceof Class<?> itself ? itself : owner.getClass();
    for (Field field : FieldUtils.getAllFieldsList(type)) {
      if (field.getName().equals(name) || field.getName().endsWith("$$" + name)) {
        field.setAccessible(true);
        return field;
      }
    }
    throw new IllegalStateException(type.getName() + " has no field " + name);
  }
}
