import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;

/** Iceberg's own REST catalog on loopback. The arguments are a port, and a folder for everything that it stores. */
public class Server {
  public static void main(String[] args) throws Exception {
    var catalog = new JdbcCatalog();
    catalog.initialize(
        "default",
        Map.of(
            "uri", "jdbc:sqlite:" + args[1] + "/catalog.db",
            // SQLite takes one writer at a time.
            "clients", "1",
            "warehouse", args[1] + "/warehouse",
            "io-impl", "org.apache.iceberg.TestTables$LocalFileIO"));
    var context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new org.eclipse.jetty.server.Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    server.join();
  }
}
