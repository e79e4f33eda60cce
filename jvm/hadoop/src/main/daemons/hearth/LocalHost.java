package hearth;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.UnknownHostException;

/** Hadoop asks Java for this host's address, and fails or stalls where the host's name does not resolve. */
final class LocalHost {
  static final String ANY_PORT = "127.0.0.1:0";

  private LocalHost() {}

  /** Java has no setting for the answer, but keeps it in a cache, whose entry this makes last. */
  static void makeLoopback() {
    try {
      Field cache = InetAddress.class.getDeclaredField("cachedLocalHost");
      Constructor<?> constructor = cache.getType().getDeclaredConstructor(String.class, InetAddress.class);
      Field expiry = cache.getType().getDeclaredField("expiryTime");
      AccessibleObject.setAccessible(new AccessibleObject[] {cache, constructor, expiry}, true);
      InetAddress loopback = InetAddress.getByAddress("localhost", new byte[] {127, 0, 0, 1});
      Object entry = constructor.newInstance("localhost", loopback);
      expiry.setLong(entry, System.nanoTime() + Long.MAX_VALUE / 2);
      cache.set(null, entry);
    } catch (ReflectiveOperationException | UnknownHostException error) {
      throw new IllegalStateException(error);
    }
  }
}
