package hearth;

import java.util.List;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.analysis.FunctionRegistry$;

/** Notices SQL that calls a class whose state would outlast the job, in a {@link Resident} or in its executors. */
final class SqlReflection {
  static volatile boolean isWanted;

  private SqlReflection() {}

  /** Before the first session, since each takes a copy of the built-in functions. */
  static synchronized void watch() {
    if (!isWanted) {
      return;
    }
    isWanted = false;
    var functions = FunctionRegistry$.MODULE$.builtin();
    for (String name : List.of("java_method", "reflect", "try_reflect")) {
      FunctionIdentifier id = new FunctionIdentifier(name);
      if (functions.functionExists(id)) {
        var description = functions.lookupFunction(id).get();
        var builder = functions.lookupFunctionBuilder(id).get();
        functions.dropFunction(id);
        functions.registerFunction(id, description, arguments -> {
          var first = arguments.iterator();
          if (first.hasNext() && !Leftovers.isHarmless(first.next().toString())) {
            Leftovers.noteForeignCode();
          }
          return builder.apply(arguments);
        });
      }
    }
  }
}
