// With no argument, prints a port and works for whoever connects to it. With that port, is such a client.
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

public class Daemon {
    public static void main(String[] args) throws Exception {
        if (args.length > 0) {
            try (Socket daemon = new Socket(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0]))) {
                daemon.getInputStream().read();
            }
            return;
        }
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            System.out.println(server.getLocalPort());
            while (true) {
                try (Socket client = server.accept()) {
                    for (long end = System.nanoTime() + 3_000_000_000L; System.nanoTime() < end; ) {
                        Served.burn(10);
                    }
                    client.getOutputStream().write(0);
                }
            }
        }
    }
}
