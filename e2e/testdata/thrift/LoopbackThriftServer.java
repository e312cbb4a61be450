import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.spark.sql.hive.thriftserver.HiveThriftServer2;

/**
 * Starts Spark's Thrift server so that it listens on loopback only. In HTTP mode it ignores its bind host, and would
 * run anybody's SQL on every interface. This turns the JVM's address for "every interface" into 127.0.0.1.
 */
public final class LoopbackThriftServer {
  public static void main(String[] arguments) throws ReflectiveOperationException {
    Object holder = field(InetAddress.class, "holder").get(new InetSocketAddress(0).getAddress());
    field(holder.getClass(), "address").setInt(holder, 0x7f000001);
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress()) {
      throw new IllegalStateException("the server would listen on every interface; run it with -Djava.net.preferIPv4Stack=true");
    }
    HiveThriftServer2.main(arguments);
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
