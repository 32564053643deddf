// Each request borrows one of a HikariCP pool's two connections. /report keeps it for a slow query, and so starves
// /order.
import com.zaxxer.hikari.HikariDataSource;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import sigwalk.Sigwalk;

@WebServlet({"/report", "/order"})
public class Orders extends HttpServlet {
    final HikariDataSource pool = new HikariDataSource();

    @Override
    public void init() {
        pool.setDriverClassName("org.h2.Driver");
        pool.setJdbcUrl("jdbc:h2:mem:;INIT=CREATE ALIAS NAP FOR 'java.lang.Thread.sleep(long)'");
        pool.setMaximumPoolSize(2);
    }

    void slowQuery(Statement statement) throws SQLException {
        statement.execute("CALL NAP(300)");
    }

    void quickQuery(Statement statement) throws SQLException {
        statement.execute("SELECT 1");
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        try (Sigwalk.Scope span = Sigwalk.span(request.getServletPath());
             Connection connection = pool.getConnection(); Statement statement = connection.createStatement()) {
            if (request.getServletPath().equals("/report")) {
                slowQuery(statement);
            } else {
                quickQuery(statement);
            }
        } catch (SQLException e) {
            throw new IOException(e);
        }
    }
}
