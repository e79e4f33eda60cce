"""Reads exported orders, and writes the paid ones as Parquet, each once."""

import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

SCHEMA = "order_id LONG, placed_at TIMESTAMP, product STRING, quantity INT, unit_price DECIMAL(10, 2), status STRING"


def paid_orders(orders: DataFrame) -> DataFrame:
    return (
        orders.where(F.lower("status") == "paid")
        .dropDuplicates(["order_id"])
        .select(
            "order_id",
            F.to_date("placed_at").alias("day"),
            (F.col("quantity") * F.col("unit_price")).alias("amount"),
        )
    )


def main(source: str, destination: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    orders = spark.read.csv(source, schema=SCHEMA, header=True, mode="FAILFAST")
    paid_orders(orders).write.mode("overwrite").parquet(destination)
    print(f"Kept {spark.read.parquet(destination).count()} of {orders.count()} rows")


if __name__ == "__main__":
    main(source=sys.argv[1], destination=sys.argv[2])
