package hearth;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import java.net.InetSocketAddress;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.commons.lang3.reflect.MethodUtils;
import org.apache.hadoop.mapred.ShuffleChannelHandlerContext;
import org.apache.hadoop.mapred.ShuffleChannelInitializer;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;

/** MapReduce's shuffle handler, on loopback. The stock one listens on every interface. */
public final class Shuffle extends ShuffleHandler {
  static final String NAME = "mapreduce_shuffle";

  @Override
  protected void serviceStart() throws Exception {
    userRsrc = new ConcurrentHashMap<>();
    secretManager = new JobTokenSecretManager();
    ShuffleChannelHandlerContext context = createHandlerContext();
    Channel channel = new ServerBootstrap()
        .group(threads("bossGroup"), threads("workerGroup"))
        .channel(NioServerSocketChannel.class)
        .childHandler(new ShuffleChannelInitializer(context, null))
        .bind("127.0.0.1", 0).sync().channel();
    allChannels.add(channel);
    int port = ((InetSocketAddress) channel.localAddress()).getPort();
    MethodUtils.invokeMethod(context, true, "setPort", port);
    FieldUtils.writeField(this, "port", port, true);
  }

  private EventLoopGroup threads(String field) throws IllegalAccessException {
    return (EventLoopGroup) FieldUtils.readField(this, field, true);
  }
}
