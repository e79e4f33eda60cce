placement:
  managedCluster:
    clusterName: sales
    config:
      configBucket: sales
      softwareConfig:
        imageVersion: "2.2"
        properties:
          dataproc:dataproc.allow.zero.workers: "true"
jobs:
  - stepId: clean
    pysparkJob:
      mainPythonFileUri: clean_orders.py
      args: [set-by-ORDERS, gs://sales/paid]
  - stepId: revenue
    prerequisiteStepIds: [clean]
    sparkSqlJob:
      queryFileUri: daily_revenue.sql
      scriptVariables:
        paid: gs://sales/paid
        reports: set-by-REPORTS
parameters:
  - name: ORDERS
    fields: ["jobs['clean'].pysparkJob.args[0]"]
  - name: REPORTS
    fields: ["jobs['revenue'].sparkSqlJob.scriptVariables['reports']"]
