// Netty's HTTP server, with one event loop. It knows nothing of sigwalk.
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;

public class NettyShop extends SimpleChannelInboundHandler<FullHttpRequest> {
    static void answer(ChannelHandlerContext context) {
        FullHttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
        HttpUtil.setContentLength(response, 0);
        context.writeAndFlush(response);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
        if (request.uri().startsWith("/pool")) {
            CompletableFuture.runAsync(Served::inPool, Served.POOL).thenRun(() -> answer(context));
        } else if (request.uri().startsWith("/async")) {
            context.executor().execute(() -> {
                Served.inAsync();
                answer(context);
            });
        } else if (request.uri().startsWith("/traced")) {
            Served.inTraced();
            answer(context);
        } else {
            Served.inHandler();
            answer(context);
        }
    }

    public static void main(String[] args) throws Exception {
        Channel server = new ServerBootstrap().group(new NioEventLoopGroup(1)).channel(NioServerSocketChannel.class)
                .childHandler(new ChannelInitializer<Channel>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline().addLast(new HttpServerCodec(), new HttpObjectAggregator(1024),
                                new NettyShop());
                    }
                }).bind(InetAddress.getLoopbackAddress(), 0).sync().channel();
        Served.visit(((InetSocketAddress) server.localAddress()).getPort(), "/orders/#?secret=1", "/pool", "/traced",
                "/async");
        System.exit(0);
    }
}
