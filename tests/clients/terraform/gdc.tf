resource "google_dataproc_gdc_service_instance" "instance" {
  service_instance_id = "tf-instance"
  location            = "us-central1"
  display_name        = "tf"
  service_account     = "spark@demo-project.iam.gserviceaccount.com"
  labels              = { rev = "r${var.rev}" }
  gdce_cluster {
    gdce_cluster = "projects/demo-project/locations/us-central1/clusters/edge1"
  }
}

resource "google_dataproc_gdc_service_instance" "plain" {
  service_instance_id = "tf-plain"
  location            = "us-central1"
  gdce_cluster {
    gdce_cluster = "projects/demo-project/locations/us-central1/clusters/edge1"
  }
}

resource "google_dataproc_gdc_application_environment" "environment" {
  application_environment_id = "tf-env"
  serviceinstance            = google_dataproc_gdc_service_instance.plain.service_instance_id
  location                   = "us-central1"
  namespace                  = "default"
  display_name               = "env ${var.rev}"
  labels                     = { rev = "r${var.rev}" }
  annotations                = { note = "n${var.rev}" }
  spark_application_environment_config {
    default_properties = { "spark.executor.memory" = "${var.rev}g" }
    default_version    = "1.2"
  }
}

resource "google_dataproc_gdc_spark_application" "pi" {
  spark_application_id = "tf-app"
  serviceinstance      = google_dataproc_gdc_service_instance.plain.service_instance_id
  location             = "us-central1"
  namespace            = "default"
  labels               = { rev = "r${var.rev}" }
  properties           = { "spark.executor.instances" = "2" }
  spark_application_config {
    main_class    = "org.apache.spark.examples.SparkPi"
    jar_file_uris = ["file:///usr/lib/spark/examples/jars/spark-examples.jar"]
    args          = ["10"]
  }
}
