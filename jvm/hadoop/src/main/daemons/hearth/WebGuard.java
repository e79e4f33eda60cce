package hearth;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandler.Sharable;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.util.AttributeKey;
import io.netty.util.ReferenceCountUtil;
import java.io.IOException;
import java.security.MessageDigest;
import java.util.Map;
import java.util.Objects;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.FilterConfig;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.http.FilterContainer;
import org.apache.hadoop.http.FilterInitializer;
import org.apache.hadoop.http.HttpServer2;

/** Guards Hadoop's web ports with the cluster's secret, as a bearer token. */
public final class WebGuard implements Filter {
  static final String SECRET_VARIABLE = "_SPARK_AUTH_SECRET";

  private static final String BEARER = "Bearer ";

  /** The server that was built last. */
  static volatile HttpServer2 newest;

  static boolean isSecret(String given) {
    String secret = Objects.requireNonNull(System.getenv(SECRET_VARIABLE), "no cluster secret");
    return given != null && MessageDigest.isEqual(given.getBytes(UTF_8), secret.getBytes(UTF_8));
  }

  private static boolean admits(String authorization) {
    return authorization != null && authorization.startsWith(BEARER)
        && isSecret(authorization.substring(BEARER.length()));
  }

  @Override
  public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
      throws IOException, ServletException {
    if (admits(((HttpServletRequest) request).getHeader("Authorization"))) {
      chain.doFilter(request, response);
    } else {
      ((HttpServletResponse) response).setStatus(HttpServletResponse.SC_UNAUTHORIZED);
    }
  }

  @Override
  public void init(FilterConfig config) {}

  @Override
  public void destroy() {}

  public static final class Initializer extends FilterInitializer {
    @Override
    public void initFilter(FilterContainer server, Configuration conf) {
      server.addGlobalFilter("hearth", WebGuard.class.getName(), Map.of());
      newest = (HttpServer2) server;
    }
  }

  /** A data node serves WebHDFS from Netty, where no servlet filter applies. */
  @Sharable
  public static final class ForDataNode extends ChannelInboundHandlerAdapter {
    private static final AttributeKey<Boolean> REFUSED = AttributeKey.valueOf("hearth.refused");

    /** The data node passes what this returns to the constructor. */
    public static Configuration initializeState(Configuration conf) {
      return conf;
    }

    public ForDataNode(Configuration conf) {}

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
      if (message instanceof HttpRequest request && !admits(request.headers().get("Authorization"))) {
        context.channel().attr(REFUSED).set(true);
        context.writeAndFlush(new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.UNAUTHORIZED))
            .addListener(ChannelFutureListener.CLOSE);
      }
      if (context.channel().hasAttr(REFUSED)) {
        ReferenceCountUtil.release(message);
      } else {
        context.fireChannelRead(message);
      }
    }
  }
}
