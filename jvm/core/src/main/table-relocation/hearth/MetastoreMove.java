package hearth;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.hadoop.hive.conf.HiveConf;

/** Leads the tables of a catalog that was copied, moved or restored to the files that came with it. */
final class MetastoreMove {
  /** A database that a cluster's properties name is not in the state folder, and did not move with it. */
  private static final Pattern OWN_DATABASE = Pattern.compile("jdbc:derby:(.*/clusters/[^/]+)/metastore;create=true");
  /** By table, the column that can hold a location. */
  private static final Map<String, String> COLUMNS = Map.of(
      "DATABASE_PARAMS", "PARAM_VALUE",
      "DBS", "DB_LOCATION_URI",
      "FUNC_RU", "RESOURCE_URI",
      "PARTITION_PARAMS", "PARAM_VALUE",
      "SDS", "LOCATION",
      "SERDE_PARAMS", "PARAM_VALUE",
      "SKEWED_COL_VALUE_LOC_MAP", "LOCATION",
      "TABLE_PARAMS", "PARAM_VALUE",
      "TBLS", "VIEW_EXPANDED_TEXT");

  private MetastoreMove() {}

  static void apply(HiveConf conf) throws IOException, SQLException {
    Matcher url = OWN_DATABASE.matcher(conf.getVar(HiveConf.ConfVars.METASTORECONNECTURLKEY));
    if (!url.matches() || !Files.exists(Path.of(url.group(1), "metastore"))) {
      return;
    }
    Path folder = Path.of(url.group(1));
    Relocation relocation = new Relocation(folder.getParent());
    try (Connection connection = DriverManager.getConnection(url.group())) {
      if (!hasMoved(connection, relocation)) {
        return;
      }
      // The files come first, since the commit is what says that nothing is left to do.
      new WarehouseMove(relocation).apply(folder.resolve("warehouse"));
      connection.setAutoCommit(false);
      for (Map.Entry<String, String> column : COLUMNS.entrySet()) {
        if (hasTable(connection, column.getKey())) {
          rewrite(connection, column.getKey(), column.getValue(), relocation);
        }
      }
      connection.commit();
    }
  }

  /** The default database is made at the first start, in the warehouse, so it says where the folder was. */
  private static boolean hasMoved(Connection connection, Relocation relocation) throws SQLException {
    if (!hasTable(connection, "DBS")) {
      return false;
    }
    try (Statement statement = connection.createStatement();
        ResultSet row = statement.executeQuery("SELECT DB_LOCATION_URI FROM DBS WHERE \"NAME\" = 'default'")) {
      String location = row.next() ? row.getString(1) : null;
      return location != null && !relocation.apply(location).equals(location);
    }
  }

  /** A catalog with no template makes each table at its first use. */
  private static boolean hasTable(Connection connection, String table) throws SQLException {
    try (ResultSet found = connection.getMetaData().getTables(null, null, table, new String[] {"TABLE"})) {
      return found.next();
    }
  }

  private static void rewrite(Connection connection, String table, String column, Relocation relocation)
      throws SQLException {
    String query = "SELECT \"%2$s\" FROM %1$s WHERE \"%2$s\" LIKE '%%/clusters/%%' FOR UPDATE OF \"%2$s\"";
    try (Statement statement = connection.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE);
        ResultSet rows = statement.executeQuery(query.formatted(table, column))) {
      while (rows.next()) {
        rows.updateString(1, relocation.apply(rows.getString(1)));
        rows.updateRow();
      }
    }
  }
}
