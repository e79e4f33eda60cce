# The workflow of workflow.yaml, with anchors, comments and bare scalars.
---
dagTimeout: 30m # half an hour
labels: &team {team: optics}
placement:
  managedCluster:
    clusterName: spelt
    labels: *team
    config:
      softwareConfig:
        properties:
          dataproc:dataproc.allow.zero.workers: true

# One step is enough.
jobs:
  - stepId: pi
    labels: {<<: *team, step: pi}
    sparkJob:
      mainClass: org.apache.spark.examples.SparkPi
      jarFileUris: [file:///usr/lib/spark/examples/jars/spark-examples.jar]
      args: [04]
