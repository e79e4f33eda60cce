# Which colours does Newton write about most? opticks.txt is the first book of his Opticks (1730, public domain),
# as transcribed by the people named in its first lines.
placement:
  managedCluster:
    clusterName: colours
    config:
      # Hearth creates a cluster's bucket if it does not exist.
      configBucket: colours
      softwareConfig:
        imageVersion: "2.2"
        properties:
          dataproc:dataproc.allow.zero.workers: "true"
jobs:
  - stepId: split
    pysparkJob:
      mainPythonFileUri: split.py
      fileUris: [opticks.txt]
      args: [opticks.txt, gs://colours/words]
  - stepId: count
    prerequisiteStepIds: [split]
    sparkSqlJob:
      queryFileUri: count.sql
      scriptVariables:
        words: gs://colours/words
        counts: gs://colours/counts
  - stepId: report
    prerequisiteStepIds: [count]
    pysparkJob:
      mainPythonFileUri: report.py
      args: [gs://colours/counts]
