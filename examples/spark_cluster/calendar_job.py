"""Writes a calendar table, with one row for each day and its US holiday, as Parquet to the given URI."""

import sys

import holidays
from pyspark.sql import SparkSession, functions

spark = SparkSession.builder.appName("calendar").getOrCreate()

days = spark.sql("SELECT explode(sequence(DATE '2000-01-01', DATE '2049-12-31')) AS day")
named = spark.createDataFrame(list(holidays.US(years=range(2000, 2050)).items()), "day date, holiday string")
calendar = days.join(named, "day", "left").withColumn("year", functions.year("day"))
calendar.write.partitionBy("year").mode("overwrite").parquet(sys.argv[1])

spark.stop()
