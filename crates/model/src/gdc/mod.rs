//! Dataproc on GDC: service instances, application environments and Spark applications.
