# The site profile of a SparkR driver. One release of SparkR serves every engine.

globalCallingHandlers(warning = function(condition) {
  if (startsWith(conditionMessage(condition), "Version mismatch between Spark JVM and SparkR")) {
    invokeRestart("muffleWarning")
  }
})

# SparkR 4 builds array_transform and its kin with helpers that Spark 3.5 lacks. These use the classes under them.
if (startsWith(Sys.getenv("HEARTH_ENGINE"), "spark-3.5")) {
  setHook(packageEvent("SparkR", "onLoad"), function(...) {
    sparkr <- asNamespace("SparkR")
    catalyst <- function(name) paste0("org.apache.spark.sql.catalyst.expressions.", name)
    as_column <- function(expression) sparkr$column(sparkr$newJObject("org.apache.spark.sql.Column", expression))

    variable <- function(name) {
      class <- catalyst("UnresolvedNamedLambdaVariable")
      sparkr$newJObject(class, list(sparkr$callJStatic(class, "freshVarName", name)))
    }
    lambda <- function(fun) {
      stopifnot(length(formals(fun)) %in% 1:3, !"..." %in% names(formals(fun)))
      variables <- lapply(c("x", "y", "z")[seq_along(formals(fun))], variable)
      result <- do.call(fun, lapply(variables, as_column))
      stopifnot(inherits(result, "Column"))
      as_column(sparkr$newJObject(catalyst("LambdaFunction"), sparkr$callJMethod(result@jc, "expr"), variables, FALSE))
    }

    unlockBinding("invoke_higher_order_function", sparkr)
    sparkr$invoke_higher_order_function <- function(name, cols, funs) {
      columns <- c(lapply(cols, function(x) if (is.character(x)) sparkr$column(x) else x), lapply(funs, lambda))
      arguments <- lapply(columns, function(x) x@jc)
      sparkr$column(sparkr$handledCallJStatic("org.apache.spark.sql.functions", "call_function", name, arguments))
    }
  })
}
