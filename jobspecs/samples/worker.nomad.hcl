# Offers each node of the pool to Sparkyard's engine default. A worker keeps its own
# health check in Consul, and stopping or updating it leaves Spark's tasks running.
# Where the agents have ACLs, first:
#
#   nomad var put nomad/jobs/sparkyard-worker-default NOMAD_TOKEN=@FILE CONSUL_HTTP_TOKEN=@FILE
job "sparkyard-worker-default" {
  type = "system"

  update {
    stagger          = "5s"
    max_parallel     = 4
    min_healthy_time = "5s"
  }

  group "worker" {
    restart {
      interval = "1m"
      attempts = 10
      delay    = "5s"
      mode     = "delay"
    }

    task "worker" {
      driver       = "raw_exec"
      kill_timeout = "30s"

      config {
        args    = ["worker", "--engine", "default", "--consul-prefix", "sparkyard", "--cache="]
        command = "/usr/local/bin/sparkyard"
      }

      env {
        CONSUL_HTTP_ADDR = "http://127.0.0.1:8500"
        NOMAD_ADDR       = "http://127.0.0.1:4646"
      }

      resources {
        cpu    = 20
        memory = 128
      }

      template {
        destination = "secrets/env"
        change_mode = "noop"
        perms       = "0600"
        env         = true
        data        = <<EOT
{{ if nomadVarExists "nomad/jobs/sparkyard-worker-default" }}{{ with nomadVar "nomad/jobs/sparkyard-worker-default" }}
{{- range $name, $item := . }}{{ if eq $name (toUpper $name) }}
{{ $name }}={{ $item.Value | trimSpace | toJSON }}
{{- end }}{{ end }}
{{ end }}{{ end }}
EOT
      }
    }
  }
}
