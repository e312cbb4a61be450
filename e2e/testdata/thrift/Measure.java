import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;

/**
 * Times a small query and a large result through Hive's JDBC driver. It takes a number of rounds, and then pairs of a URL
 * and the rows of its large result. The URLs take turns. For each it prints the two median times in seconds, and then all times.
 */
public final class Measure {
  private static final int SMALL_PER_ROUND = 20;

  public static void main(String[] arguments) throws SQLException {
    int rounds = Integer.parseInt(arguments[0]);
    int servers = arguments.length / 2;
    Connection[] connections = new Connection[servers];
    for (int i = 0; i < servers; i++) {
      connections[i] = DriverManager.getConnection(arguments[2 * i + 1]);
    }
    double[][] small = new double[servers][rounds * SMALL_PER_ROUND];
    double[][] large = new double[servers][rounds];
    // Round 0 is run twice. Its first run, with a fifth of the rows, only warms the JVMs.
    for (int run = -1; run < rounds; run++) {
      int round = Math.max(run, 0);
      for (int j = 0; j < SMALL_PER_ROUND; j++) {
        for (int i = 0; i < servers; i++) {
          small[i][round * SMALL_PER_ROUND + j] = time(connections[i], "SELECT id FROM range(0, 10, 1, 1)", 10);
        }
      }
      for (int i = 0; i < servers; i++) {
        long rows = Long.parseLong(arguments[2 * i + 2]) / (run < 0 ? 5 : 1);
        large[i][round] = time(connections[i], "SELECT id, id / 7 AS d, concat('row ', id) AS s FROM range(0, " + rows + ", 1, 1)", rows);
      }
    }
    for (int i = 0; i < servers; i++) {
      connections[i].close();
      System.out.println(median(small[i]) + " " + median(large[i]) + " " + Arrays.toString(small[i]) + " " + Arrays.toString(large[i]));
    }
  }

  /** Reads every value of a query whose first column counts from 0. */
  private static double time(Connection connection, String sql, long rows) throws SQLException {
    long start = System.nanoTime();
    long count = 0;
    try (Statement statement = connection.createStatement()) {
      statement.setFetchSize(10_000);
      ResultSet result = statement.executeQuery(sql);
      int columns = result.getMetaData().getColumnCount();
      while (result.next()) {
        if (result.getLong(1) != count++) {
          throw new SQLException("row " + count + " is out of place");
        }
        for (int column = 2; column <= columns; column++) {
          result.getObject(column);
        }
      }
    }
    if (count != rows) {
      throw new SQLException("got " + count + " rows of " + rows);
    }
    return (System.nanoTime() - start) / 1e9;
  }

  private static double median(double[] values) {
    return Arrays.stream(values).sorted().toArray()[values.length / 2];
  }
}
