package hearth;

import java.lang.reflect.Method;
import java.util.stream.Stream;

/** Reaches logic whose only caller needs a running engine. */
final class PrivateMethods {
  private PrivateMethods() {}

  static Object call(Class<?> owner, String name, Object... arguments) throws ReflectiveOperationException {
    Method method =
        Stream.of(owner.getDeclaredMethods()).filter(it -> it.getName().equals(name)).findAny().orElseThrow();
    method.setAccessible(true);
    return method.invoke(null, arguments);
  }
}
