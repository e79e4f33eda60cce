locals {
  group   = "/subscriptions/33333333-3333-3333-3333-333333333333/resourceGroups/rg"
  vnet    = "${local.group}/providers/Microsoft.Network/virtualNetworks/vnet"
  ssh_key = "ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAABAQDdjGgo90z77jYvFk/J6lyCY1S4tJCIGuw4YFPGsO+i9qLKUX7SbY8YdFrihquUwfm5ddk6Bp11fgT8fZw9JK8cWpds/cqPVQrqnZu6XauHEm0KQzwsCKppadvbS6CvydxaHWMpPaGBLBExAEAUrd+hA8IUEIka02BPVUd4qp3HOhHijES3Rv5VKobF9Zgq14+o9B1QCRdORW5xOETXgryuaipuUwq466/cu2Et0Gi/NmKFZc5cPZl8VycQLM4Dn34F0zeKbbu7enKOVphyRzUvTrX5wz+jYhnoIgro1NAOnQYxCtTfVY9CqqhYwk+mMwdiAP6bSxWt+Z+hjo5/62vt test"
}

resource "google_container_azure_client" "client" {
  name           = "tf-client"
  location       = "us-west1"
  application_id = "11111111-1111-1111-1111-111111111111"
  tenant_id      = "22222222-2222-2222-2222-222222222222"
}

resource "google_container_azure_cluster" "cluster" {
  name              = "tf-azure"
  location          = "us-west1"
  azure_region      = "westus2"
  resource_group_id = local.group
  client            = google_container_azure_client.client.id
  description       = "rev ${var.rev}"
  annotations       = { note = "n" }
  authorization {
    admin_users {
      username = "admin${var.rev}@example.com"
    }
  }
  control_plane {
    subnet_id = "${local.vnet}/subnets/default"
    version   = var.rev == 1 ? "1.33.4-gke.100" : "1.34.3-gke.100"
    ssh_config {
      authorized_key = local.ssh_key
    }
  }
  fleet {
    project = "123456789012"
  }
  networking {
    pod_address_cidr_blocks     = ["10.200.0.0/16"]
    service_address_cidr_blocks = ["10.32.0.0/24"]
    virtual_network_id          = local.vnet
  }
}

resource "google_container_azure_node_pool" "pool" {
  name        = "tf-pool"
  location    = "us-west1"
  cluster     = google_container_azure_cluster.cluster.name
  subnet_id   = "${local.vnet}/subnets/default"
  version     = var.rev == 1 ? "1.33.4-gke.100" : "1.34.3-gke.100"
  annotations = { note = "n${var.rev}" }
  autoscaling {
    min_node_count = 1
    max_node_count = 2 + var.rev
  }
  config {
    vm_size = "Standard_DS2_v2"
    ssh_config {
      authorized_key = local.ssh_key
    }
  }
  management {
    auto_repair = var.rev == 1
  }
  max_pods_constraint {
    max_pods_per_node = 110
  }
}

resource "google_container_azure_node_pool" "older" {
  name      = "tf-older"
  location  = "us-west1"
  cluster   = google_container_azure_cluster.cluster.name
  subnet_id = "${local.vnet}/subnets/default"
  version   = "1.32.3-gke.100"
  autoscaling {
    min_node_count = 1
    max_node_count = 2
  }
  config {
    vm_size = "Standard_DS2_v2"
    ssh_config {
      authorized_key = local.ssh_key
    }
  }
  max_pods_constraint {
    max_pods_per_node = 110
  }
}
