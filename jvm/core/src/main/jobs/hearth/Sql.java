package hearth;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.antlr.v4.runtime.CharStreams;
import org.antlr.v4.runtime.CodePointCharStream;
import org.antlr.v4.runtime.Token;
import org.antlr.v4.runtime.misc.Interval;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.parser.SqlBaseLexer;
import org.apache.spark.sql.catalyst.parser.UpperCaseCharStream;
import org.apache.spark.sql.execution.HiveResult;
import org.apache.spark.sql.execution.QueryExecution;
import org.apache.spark.sql.execution.SQLExecution;
import scala.Option;

/** Runs a script and prints results as spark-sql does, without the Hive session that spark-sql opens at its start. */
public final class Sql {
  private static final Pattern VARIABLE = Pattern.compile("\\$\\{([\\w.-]+)}");

  private record Statement(String text, int line) {}

  private Sql() {}

  /** The argument is the plan's path. */
  public static void main(String[] args) throws IOException {
    Plan.Script script = Plan.read(args[0]).sql();
    List<String> texts = Scripts.read(script, JobPlugin.inputs);
    List<Statement> statements = texts.stream().flatMap(text -> split(text).stream()).toList();

    SparkSession spark = SparkSession.builder().getOrCreate();
    if (!spark.sparkContext().getConf().contains("spark.sql.datetime.java8API.enabled")) {
      spark.conf().set("spark.sql.datetime.java8API.enabled", true);
    }
    script.variables().forEach(spark.conf()::set);
    for (int index = 0; index < statements.size(); index++) {
      Statement statement = statements.get(index);
      String name = "SQL statement " + (index + 1);
      warnOfUnsetVariables(spark, name, statement.text());
      try {
        run(spark, statement.text());
      } catch (Exception error) {
        if (error instanceof AnalysisException refusal) {
          throw new JobError(name + ": " + refusal.getSimpleMessage().strip() + place(script, statement));
        }
        throw error;
      }
    }
  }

  /** Spark counts lines from the start of the statement. */
  private static String place(Plan.Script script, Statement statement) {
    if (script.uri() == null) {
      return "";
    }
    String file = script.uri().substring(script.uri().lastIndexOf('/') + 1);
    return "\n  in the statement that starts at " + file + ", line " + statement.line();
  }

  /** Spark puts nothing in their place, and says nothing. */
  private static void warnOfUnsetVariables(SparkSession spark, String statement, String text) {
    if (Boolean.parseBoolean(spark.conf().get("spark.sql.variable.substitute"))) {
      VARIABLE.matcher(text).results().map(match -> match.group(1)).distinct()
          .filter(name -> spark.conf().getOption(name).isEmpty())
          .forEach(name -> Launcher.warn(statement + " uses ${" + name + "}, which no script variable or SET gives a value"));
    }
  }

  /** Spark's own lexer decides which semicolons are inside strings, names and comments. */
  private static List<Statement> split(String text) {
    CodePointCharStream source = CharStreams.fromString(text);
    SqlBaseLexer lexer = new SqlBaseLexer(new UpperCaseCharStream(source));
    lexer.removeErrorListeners();
    List<Statement> statements = new ArrayList<>();
    Token first = null;
    int stop = -1;
    while (true) {
      Token token = lexer.nextToken();
      if (token.getType() == SqlBaseLexer.SEMICOLON || token.getType() == Token.EOF) {
        if (first != null) {
          statements.add(new Statement(source.getText(Interval.of(first.getStartIndex(), stop)), first.getLine()));
        }
        if (token.getType() == Token.EOF) {
          return statements;
        }
        first = null;
      } else if (token.getChannel() == Token.DEFAULT_CHANNEL || lexer.has_unclosed_bracketed_comment) {
        first = first == null ? token : first;
        stop = token.getStopIndex();
      }
    }
  }

  private static void run(SparkSession spark, String statement) {
    Dataset<Row> result = spark.sql(statement);
    QueryExecution execution = result.queryExecution();
    scala.collection.Seq<String> lines = SQLExecution.withNewExecutionId(
        execution, Option.apply("cli"), () -> HiveResult.hiveResultString(execution.executedPlan()));
    String header = "hive.cli.print.header";
    String headerByDefault = spark.sparkContext().hadoopConfiguration().get(header, "false");
    if (Boolean.parseBoolean(spark.conf().get(header, headerByDefault)) && result.columns().length > 0) {
      System.out.println(String.join("\t", result.columns()));
    }
    for (scala.collection.Iterator<String> line = lines.iterator(); line.hasNext(); ) {
      System.out.println(line.next());
    }
  }
}
