apiVersion: dataproc.gcp.upbound.io/v1beta2
kind: WorkflowTemplate
metadata:
  name: nightly
spec:
  forProvider:
    dagTimeout: 1800s
    labels:
      team: optics
    placement:
      managedCluster:
        clusterName: nightly
        config:
          masterConfig:
            machineType: n2-standard-4
            numInstances: 1
          workerConfig:
            machineType: n2-standard-4
            numInstances: 2
          softwareConfig:
            imageVersion: "2.2"
    jobs:
      - stepId: load
        sparkJob:
          mainClass: example.Load
          args: ["010", "no", "café"]
