# What the scheduler registers for one driver with exec. It is not meant to be run by hand.
job "sparkyard-k3x9-m2-run-7-driver-1" {
  namespace = "sparkyard"
  name      = "run-7-driver-1"
  type      = "batch"
  node_pool = "spark"

  constraint {
    attribute = "${node.unique.id}"
    value     = "5f0c2d0e-7b1a-4c39-9d56-0a8e3c41b7f2"
    operator  = "="
  }

  meta {
    sparkyard_task = "run-7-driver-1"
  }

  group "driver" {
    volume "volume-1" {
      type      = "host"
      source    = "opt"
      read_only = true
    }

    restart {
      attempts = 0
      mode     = "fail"
    }

    disconnect {
      lost_after = "168h"
      replace    = false
    }

    reschedule {
      attempts  = 0
      unlimited = false
    }

    ephemeral_disk {
      size = 600
    }

    network {
      port "rpc" {}
      port "blocks" {}
      port "ui" {}
      port "connect" {}
    }

    task "driver" {
      driver       = "exec"
      kill_timeout = "30s"

      config {
        args    = ["launch"]
        command = "/opt/sparkyard/sparkyard"
      }

      env {
        SPARKYARD_ADDR        = "https://sparkyard.example.com:4747"
        SPARKYARD_CACERT      = "${NOMAD_TASK_DIR}/ca.pem"
        SPARKYARD_CACERT_DATA = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJoekNDQVMyZ0F3SUJBZ0lVSGtSR0VEUjVnd1BOYlJOU1JWK0pOVHRqMHhjd0NnWUlLb1pJemowRUF3SXcKSURFZU1Cd0dBMVVFQXhNVlUzQmhjbXQ1WVhKa0lFTkJJRk16VFVOTlZVZEJNQjRYRFRJMk1USXpNVEEyTWpZMApORm9YRFRNMk1USXlPREEzTWpZME5Gb3dJREVlTUJ3R0ExVUVBeE1WVTNCaGNtdDVZWEprSUVOQklGTXpUVU5OClZVZEJNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBEQVFjRFFnQUVTd0trUDVNRFZuYTR3NzY2WWZCbjd6dVAKc3E0N3ZHZ3JrUG9wRTJyNWlvWUxGaFM3dFpTd000VEQrdHJlMm10NHdBUUV2aUVqUHIwckJsTkM3cmNxSGFORgpNRU13RGdZRFZSMFBBUUgvQkFRREFnRUdNQklHQTFVZEV3RUIvd1FJTUFZQkFmOENBUUF3SFFZRFZSME9CQllFCkZCOGc1a2lsaGRLL1VDc3NRTEI5RWpycUFzR0tNQW9HQ0NxR1NNNDlCQU1DQTBnQU1FVUNJUURtTjQxOENzb3kKUi9VQnVnRDlvcUVKbWRTMUswRG1mQ0VQY0xpVUJnTC9wd0lnYnVURWR2T1R1c2g5NnRpYnpPMmhLTUoyWWhlRgo4a216MVMvellrb3FoL2s9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K"
        SPARKYARD_DISK_MB     = "600"
      }

      resources {
        cpu    = 4800
        memory = 8192
      }

      logs {
        max_files     = 2
        max_file_size = 10
      }

      volume_mount {
        volume      = "volume-1"
        destination = "/opt"
        read_only   = true
      }

      identity {
        name = "sparkyard"
        aud  = ["sparkyard"]
        file = true
        ttl  = "1h"
      }
    }
  }
}
