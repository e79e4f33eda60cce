# The template of template.yaml, with anchors, comments, bare scalars, and the older version's lists of one.
---
apiVersion: dataproc.gcp.upbound.io/v1beta1
kind: WorkflowTemplate
metadata: {name: &name nightly}
spec:
  forProvider:
    dagTimeout: 30m # half an hour
    labels: {team: optics}
    placement:
      - managedCluster:
          - clusterName: *name
            config:
              - masterConfig:
                  - &machine {machineType: n2-standard-4, numInstances: 1}
                workerConfig:
                  - <<: *machine
                    numInstances: 2
                softwareConfig:
                  - imageVersion: 2.2

    # Text keeps its spelling.
    jobs:
      - stepId: load
        sparkJob:
          - mainClass: example.Load
            args: [010, no, café]
...
