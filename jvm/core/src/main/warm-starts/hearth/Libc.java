package hearth;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Calls the C library. Java 17 and 21 have different interfaces for that, so both are reached by reflection. */
final class Libc {
  private static final Map<String, MethodHandle> FUNCTIONS = new HashMap<>();

  private Libc() {}

  /** For a function that takes integers and strings, and returns a negative integer if it fails. */
  static synchronized int call(String function, Object... arguments) {
    List<ByteBuffer> strings = new ArrayList<>();
    List<Long> words = new ArrayList<>();
    for (Object argument : arguments) {
      if (argument instanceof String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        ByteBuffer terminated = ByteBuffer.allocateDirect(bytes.length + 1).put(bytes);
        strings.add(terminated);
        words.add(Hidden.<Long>get(terminated, "address"));
      } else {
        words.add(((Number) argument).longValue());
      }
    }
    int result;
    try {
      if (!FUNCTIONS.containsKey(function)) {
        int count = arguments.length;
        FUNCTIONS.put(function, Runtime.version().feature() == 17 ? on17(function, count) : on21(function, count));
      }
      result = (int) FUNCTIONS.get(function).invokeWithArguments(words);
    } catch (Throwable error) {
      throw new IllegalStateException(function + " could not be called", error);
    }
    Reference.reachabilityFence(strings);
    if (result < 0) {
      throw new IllegalStateException(function + " failed for " + arguments[0]);
    }
    return result;
  }

  private static MethodHandle on17(String function, int count) throws ReflectiveOperationException {
    String home = "jdk.incubator.foreign.";
    Class<?> linker = Class.forName(home + "CLinker");
    Object address = find(linker.getMethod("systemLookup").invoke(null), home, "lookup", function);
    Object signature = signature(home, linker.getField("C_INT").get(null), linker.getField("C_LONG").get(null), count);
    MethodType type = MethodType.methodType(int.class, Collections.<Class<?>>nCopies(count, long.class));
    return (MethodHandle) linker
        .getMethod("downcallHandle", Class.forName(home + "Addressable"), MethodType.class, signature.getClass())
        .invoke(linker.getMethod("getInstance").invoke(null), address, type, signature);
  }

  private static MethodHandle on21(String function, int count) throws ReflectiveOperationException {
    String home = "java.lang.foreign.";
    Class<?> linker = Class.forName(home + "Linker");
    Class<?> layouts = Class.forName(home + "ValueLayout");
    Object instance = linker.getMethod("nativeLinker").invoke(null);
    Object address = find(linker.getMethod("defaultLookup").invoke(instance), home, "find", function);
    Object signature =
        signature(home, layouts.getField("JAVA_INT").get(null), layouts.getField("JAVA_LONG").get(null), count);
    Object options = Array.newInstance(Class.forName(home + "Linker$Option"), 0);
    Class<?>[] parameters = {
      Class.forName(home + "MemorySegment"), Class.forName(home + "FunctionDescriptor"), options.getClass()
    };
    return (MethodHandle) linker.getMethod("downcallHandle", parameters).invoke(instance, address, signature, options);
  }

  private static Object find(Object lookup, String home, String method, String function)
      throws ReflectiveOperationException {
    Object found = Class.forName(home + "SymbolLookup").getMethod(method, String.class).invoke(lookup, function);
    return ((Optional<?>) found).orElseThrow();
  }

  private static Object signature(String home, Object result, Object word, int count)
      throws ReflectiveOperationException {
    Class<?> layout = Class.forName(home + "MemoryLayout");
    Object[] words = (Object[]) Array.newInstance(layout, count);
    Arrays.fill(words, word);
    return Class.forName(home + "FunctionDescriptor").getMethod("of", layout, words.getClass()).invoke(null, result, words);
  }
}
