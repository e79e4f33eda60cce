package org.apache.hive.beeline;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.UnaryOperator;
import jline.UnsupportedTerminal;
import jline.console.ConsoleReader;

/**
 * Beeline on a HiveServer2 inside this JVM, reading scripts from memory. It is in Beeline's package because that is
 * the only place from which its errors can be seen.
 */
public final class ScriptedBeeLine extends BeeLine {
  private final Runnable beforeStatement;
  private final boolean continuesOnFailure;
  private final UnaryOperator<String> explain;
  private String failure;

  public ScriptedBeeLine(boolean continuesOnFailure, Runnable beforeStatement, UnaryOperator<String> explain) {
    this.explain = explain;
    this.continuesOnFailure = continuesOnFailure;
    this.beforeStatement = beforeStatement;
    // With no terminal to ask, Beeline would cut the borders of tables at 80 columns.
    getOpts().setMaxWidth(Integer.MAX_VALUE);
  }

  /** Null if the server did not start. */
  public Connection connect() throws SQLException {
    boolean connected = dispatch("!connect jdbc:hive2:// '' '' org.apache.hive.jdbc.HiveDriver") && failure == null;
    return connected ? getDatabaseConnection().getConnection() : null;
  }

  /** False if a failure ended the script. */
  public boolean run(String script) throws IOException {
    Lines lines = new Lines(script);
    setConsoleReader(lines);
    for (String line = lines.readLine(""); line != null && !isExit(); line = lines.readLine("")) {
      failure = null;
      if (!dispatch(line) && !continuesOnFailure) {
        failure = failure == null ? "This command failed: " + line.strip() : failure;
        return false;
      }
    }
    return true;
  }

  public String failure() {
    return failure;
  }

  /** The server puts a whole stack trace in the message of a statement that failed while it ran. */
  public static String describe(Throwable error) {
    String message = Objects.requireNonNullElse(error.getMessage(), error.toString());
    return message.replaceFirst("^[\\w.]+HiveSQLException: ", "").split("\n\tat ", 2)[0].strip();
  }

  @Override
  Statement createStatement() throws SQLException {
    beforeStatement.run();
    return super.createStatement();
  }

  /** Beeline skips the rest of a line when this is false, and a whole job may be one line. */
  @Override
  boolean error(Throwable error) {
    failure = explain.apply(describe(error));
    return error("Error: " + failure) || continuesOnFailure;
  }

  /** A real console reader would echo the script, and take its tabs and control characters for keys. */
  private static final class Lines extends ConsoleReader {
    private final Iterator<String> rest;

    Lines(String text) throws IOException {
      super(InputStream.nullInputStream(), OutputStream.nullOutputStream(), new UnsupportedTerminal());
      rest = text.lines().iterator();
    }

    @Override
    public String readLine(String prompt, Character mask, String buffer) {
      return rest.hasNext() ? rest.next() : null;
    }
  }
}
