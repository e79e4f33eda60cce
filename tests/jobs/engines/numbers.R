# Uses its arguments, a file, an archive, a Hive table and R on executors, and then fails in a worker.
library(SparkR)
invisible(sparkR.session(master = "yarn", sparkConfig = list(spark.task.maxFailures = "1")))
cat("arguments ", paste(commandArgs(trailingOnly = TRUE), collapse = "|"), "\n", sep = "")

numbers <- createDataFrame(data.frame(n = c(4, 5, 6)))
scaled <- dapply(numbers, function(part) {
  data.frame(n = part$n * as.numeric(readLines("factor.txt")) + as.numeric(readLines("offset.txt")))
}, schema(numbers))
saveAsTable(scaled, "scaled")
cat("table ", collect(sql("SELECT sum(n) FROM scaled"))[[1]], "\n", sep = "")

instance <- spark.lapply(1, function(x) Sys.getenv("HEARTH_INSTANCE"))[[1]]
cat("lapply ", sub(".$", "", instance), "\n", sep = "")
around <- function(x) c(format(.POSIXct(0), "%H %Z"), l10n_info()$codeset, basename(path.expand("~")))
stopifnot(around(0) == c("00 UTC", "UTF-8", "home"), spark.lapply(1, around)[[1]] == around(0))
doubled <- select(sql("SELECT array(1, 2, 3) AS a"), array_transform("a", function(x) x * 2))
cat("doubled ", paste(unlist(collect(doubled)), collapse = " "), "\n", sep = "")

spark.lapply(1, function(x) stop("the ledger does not balance"))
