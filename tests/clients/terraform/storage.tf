resource "google_storage_bucket" "files" {
  name          = "tf-bucket"
  location      = "US"
  force_destroy = true
  labels        = { rev = "r${var.rev}" }
}

resource "google_storage_bucket_object" "script" {
  bucket  = google_storage_bucket.files.name
  name    = "jobs/main.py"
  content = "print(${var.rev})\n"
}

resource "google_storage_bucket_object" "large" {
  bucket = google_storage_bucket.files.name
  name   = "jobs/large.jar"
  source = "large.jar"
}
