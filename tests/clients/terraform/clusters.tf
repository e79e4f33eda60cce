resource "google_dataproc_cluster" "scaled" {
  name                          = "tf-cluster"
  region                        = "us-central1"
  labels                        = { rev = "r${var.rev}" }
  graceful_decommission_timeout = "30s"
  cluster_config {
    master_config {
      num_instances = 1
      machine_type  = "n2-standard-4"
      disk_config {
        boot_disk_size_gb = 50
      }
    }
    worker_config {
      num_instances = 1 + var.rev
      machine_type  = "n2-standard-4"
    }
    preemptible_worker_config {
      num_instances = var.rev - 1
    }
    software_config {
      image_version       = "2.2"
      override_properties = { "spark:spark.executor.memory" = "1g" }
    }
    gce_cluster_config {
      zone     = "us-central1-a"
      network  = "default"
      metadata = { team = "data" }
    }
    lifecycle_config {
      idle_delete_ttl = "${3600 * var.rev}s"
    }
    endpoint_config {
      enable_http_port_access = true
    }
  }
}

resource "google_dataproc_cluster" "plain" {
  name   = "tf-plain"
  region = "us-central1"
}

resource "google_dataproc_cluster_iam_member" "viewer" {
  cluster = google_dataproc_cluster.plain.name
  region  = "us-central1"
  role    = "roles/dataproc.viewer"
  member  = "user:viewer@example.com"
}

resource "google_dataproc_cluster" "virtual" {
  name   = "tf-virtual"
  region = "us-central1"
  labels = { rev = "r${var.rev}" }
  virtual_cluster_config {
    staging_bucket = "tf-staging"
    kubernetes_cluster_config {
      kubernetes_namespace = "spark"
      kubernetes_software_config {
        component_version = { SPARK = "3.5-dataproc-17" }
        properties        = { "spark:spark.eventLog.enabled" = "true" }
      }
      gke_cluster_config {
        gke_cluster_target = "projects/demo-project/locations/us-central1/clusters/gke1"
        node_pool_target {
          node_pool = "pool1"
          roles     = ["DEFAULT"]
          node_pool_config {
            locations = ["us-central1-a"]
            autoscaling {
              min_node_count = 1
              max_node_count = 3
            }
            config {
              machine_type = "n2-standard-4"
            }
          }
        }
      }
    }
  }
}

resource "google_dataproc_autoscaling_policy" "policy" {
  policy_id = "tf-policy"
  location  = "us-central1"
  worker_config {
    max_instances = 2 + var.rev
  }
  basic_algorithm {
    yarn_config {
      graceful_decommission_timeout = "30s"
      scale_up_factor               = 0.5
      scale_down_factor             = 0.5
    }
  }
}
