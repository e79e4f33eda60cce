CREATE TEMPORARY VIEW words USING parquet OPTIONS (path '${words}');

INSERT OVERWRITE DIRECTORY '${counts}' USING parquet
SELECT word AS colour, count(*) AS mentions
FROM words
WHERE word IN ('red', 'orange', 'yellow', 'green', 'blue', 'indigo', 'violet')
GROUP BY word;
