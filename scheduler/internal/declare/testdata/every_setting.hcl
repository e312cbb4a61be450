# Each field of model.Config is set at least once here, to a value other than zero.

engine "big" {
  default     = true
  max_cu      = 64
  runtime     = "4.1.2"
  task_driver = "docker"
  policy      = "fair"
  cu {
    cores     = 2
    memory_mb = 8192
  }
  parameters   = { "spark.a" = 1 }
  config_files = ["core-site.xml"]
  template {
    image             = "spark:4"
    allowed_images    = ["spark:*"]
    registry_variable = "nomad/jobs"
    shm_mb            = 512
    disk_mb_per_cu    = 2048
  }
  autoscale {
    provider                = "cloud"
    worker_cu               = 8
    min_workers             = 2
    max_workers             = 6
    primary_workers         = 1
    scale_up_factor         = 0.75
    scale_down_factor       = 0.25
    scale_up_min_fraction   = 0.1
    scale_down_min_fraction = 0.2
    interval                = "20s"
    cooldown                = "3m"
    graceful_timeout        = "30m"
    boot_timeout            = "5m"
    dry_run                 = true
  }
}

group "research" {
  engine = "big"
  min_cu = 4
  per_user {
    max_cu          = 12
    max_concurrency = 2
    max_priority    = 10
    fair_share      = true
  }
  budget {
    cu_hours     = 500.5
    period       = "week"
    warn_percent = 90
    stop_running = true
  }
}
group "train" {
  parent            = "research"
  engine            = "big"
  type              = "ml"
  min_cu            = 4
  max_cu            = 16
  weight            = 2
  max_concurrency   = 3
  driver_cu         = 1
  executor_cu       = 2
  min_executors     = 1
  max_executors     = 6
  auto_start        = true
  auto_suspend      = "10m"
  max_run_time      = "2h"
  autotune          = true
  python            = "/usr/bin/python3"
  secret_variables  = ["teams/ml"]
  parameters        = { "spark.b" = 2 }
  static_parameters = { "spark.c" = 3 }
  packages { jars = ["s3a://libs/geo.jar#maps.jar"] }
  gpu {
    device   = "nvidia/gpu"
    driver   = 1
    executor = 2
  }
  template {
    namespace = "ml"
    node_pool = "gpus"
    user      = "spark"
    constraint {
      attribute = "${attr.cpu.arch}"
      operator  = "!="
      value     = "arm64"
    }
    volume {
      source      = "models"
      destination = "/models"
      read_only   = true
    }
  }
}

group "reports" {
  engine          = "big"
  type            = "sql"
  quick_cu        = 8
  session_timeout = "30m"
  drain_timeout   = "1m"
  isolation       = "user"
  idle_timeout    = "5m"
}

pool "fast" {
  engine       = "default"
  idle_timeout = "1h"
  reuse        = true
  time_zone    = "UTC"
  shape {
    role = "driver"
    cu   = 1
    min  = 1
    max  = 2
  }
  shape {
    role = "executor"
    cu   = 1
    max  = 2
  }
  window {
    days  = ["mon"]
    start = "08:00"
    stop  = "18:00"
  }
  template { user = "spark" }
}

application "nightly" {
  group      = "default-job-rg-default"
  pool       = "fast"
  file       = "s3a://jobs/nightly-2.jar#nightly.jar"
  class      = "com.example.Nightly"
  args       = ["--all"]
  autotune   = false
  parameters = { "spark.d" = 4 }
}

role "analyst" {
  default_group    = "reports"
  default_clusters = ["reports"]
  pools_only       = true
  grant {
    group      = "reports"
    privileges = ["usage"]
  }
  budget {
    cu_hours = 40
    period   = "month"
  }
}

user "ana" {
  default_group    = "train"
  admin            = true
  monitor          = true
  roles            = ["analyst"]
  default_clusters = ["reports"]
  grant {
    pool       = "fast"
    privileges = ["usage"]
  }
  pool_quota {
    max_slots   = 4
    driver_cu   = [1]
    executor_cu = [1, 2]
  }
  budget {
    cu_hours     = 500.5
    period       = "week"
    warn_percent = 90
    stop_running = true
  }
}

binding "batch" {
  namespace = "batch"
  job       = "nightly"
  user      = "ana"
}

role "signed-in" {}

identity_provider "company" {
  issuer         = "https://login.example.com"
  client_id      = "sparkyard"
  client_secret  = "not-a-real-one"
  scopes         = ["email", "groups"]
  username_claim = "email"
  token_life     = "4h"
  max_token_life = "7d"
  rule {
    claims = { groups = "staff" }
    roles  = ["signed-in"]
  }
}

identity_provider "ci" {
  type     = "jwt"
  issuer   = "https://ci.example.com"
  audience = "sparkyard"
  rule {
    claims = { ref = "main" }
    user   = "ci-main"
    roles  = ["signed-in"]
  }
}
