resource "google_dataproc_job" "pi" {
  region              = "us-central1"
  force_delete        = var.rev > 1
  wait_for_completion = false
  labels              = { team = "data" }
  placement {
    cluster_name = google_dataproc_cluster.plain.name
  }
  spark_config {
    main_class    = "org.apache.spark.examples.SparkPi"
    jar_file_uris = ["file:///usr/lib/spark/examples/jars/spark-examples.jar"]
    args          = ["10"]
    properties    = { "spark.logConf" = "true" }
    logging_config {
      driver_log_levels = { root = "INFO" }
    }
  }
}

resource "google_dataproc_batch" "pi" {
  batch_id = "tf-batch"
  location = "us-central1"
  labels   = { rev = "r${var.rev}" }
  runtime_config {
    version    = "2.2"
    properties = { "spark.executor.instances" = "2" }
  }
  environment_config {
    execution_config {
      subnetwork_uri = "default"
      ttl            = "3600s"
    }
  }
  spark_batch {
    main_class    = "org.apache.spark.examples.SparkPi"
    jar_file_uris = ["file:///usr/lib/spark/examples/jars/spark-examples.jar"]
    args          = ["10"]
  }
}

resource "google_dataproc_workflow_template" "pi" {
  name        = "tf-workflow"
  location    = "us-central1"
  dag_timeout = "1800s"
  labels      = { rev = "r${var.rev}" }
  placement {
    managed_cluster {
      cluster_name = "tf-managed"
      config {
        gce_cluster_config {
          zone = "us-central1-a"
        }
        master_config {
          num_instances = 1
          machine_type  = "n2-standard-4"
        }
        software_config {
          image_version = "2.2"
        }
      }
    }
  }
  jobs {
    step_id = "pi"
    spark_job {
      main_class    = "org.apache.spark.examples.SparkPi"
      jar_file_uris = ["file:///usr/lib/spark/examples/jars/spark-examples.jar"]
      args          = ["10"]
    }
  }
  jobs {
    step_id               = "sql"
    prerequisite_step_ids = ["pi"]
    spark_sql_job {
      query_list {
        queries = ["SELECT 1"]
      }
    }
  }
  parameters {
    name   = "N"
    fields = ["jobs['pi'].sparkJob.args[0]"]
  }
}
