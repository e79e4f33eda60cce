dagTimeout: 1800s
labels:
  team: optics
placement:
  managedCluster:
    clusterName: spelt
    labels:
      team: optics
    config:
      softwareConfig:
        properties:
          dataproc:dataproc.allow.zero.workers: "true"
jobs:
  - stepId: pi
    labels:
      team: optics
      step: pi
    sparkJob:
      mainClass: org.apache.spark.examples.SparkPi
      jarFileUris: ["file:///usr/lib/spark/examples/jars/spark-examples.jar"]
      args: ["04"]
