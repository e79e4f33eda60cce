//! Units as pods on Kubernetes.
