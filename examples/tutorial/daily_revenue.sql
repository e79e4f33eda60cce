CREATE TEMPORARY VIEW paid_orders USING parquet OPTIONS (path '${paid}');

INSERT OVERWRITE DIRECTORY '${reports}/daily_revenue' USING csv OPTIONS (header true)
SELECT day, count(*) AS orders, sum(amount) AS revenue
FROM paid_orders
GROUP BY day
ORDER BY day;
