version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        fsm:
          files: ["**/fsm/**"]
          deny:
            - { pkg: github.com/hashicorp/nomad, desc: the replicated state knows no Nomad }
            - { pkg: github.com/hashicorp/consul, desc: the replicated state knows no Consul }
            - { pkg: github.com/hashicorp/go-plugin, desc: the replicated state knows no plugin }
            - { pkg: github.com/sparkyard/sparkyard/plugins, desc: the replicated state knows no plugin }
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
            - { pkg: github.com/sparkyard/sparkyard/jobspecs, desc: imports point inward }
        # From options to Nomad jobs, with no knowledge of the scheduler.
        jobspecs:
          files: ["**/jobspecs/**"]
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
        # What plugin authors import.
        plugins:
          files: ["**/plugins/**", "!$test"]
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
        # The public client.
        api:
          files: ["**/scheduler/api/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sparkyard/sparkyard/scheduler/internal/loop
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
            - { pkg: github.com/sparkyard/sparkyard/fsm$, desc: the public client knows no replicated state }
        # Decisions, with no I/O and no clock.
        decide:
          files: ["**/scheduler/internal/decide/**"]
          list-mode: lax
          allow:
            - github.com/sparkyard/sparkyard/scheduler/internal/decide
            - github.com/sparkyard/sparkyard/scheduler/internal/text
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: a decision knows no other layer }
            - { pkg: github.com/sparkyard/sparkyard/plugins/host, desc: a decision starts no plugin }
            - { pkg: github.com/hashicorp/nomad, desc: a decision knows no Nomad }
            - { pkg: github.com/hashicorp/consul, desc: a decision knows no Consul }
            - { pkg: github.com/hashicorp/go-plugin, desc: a decision starts no plugin }
            - { pkg: net/http, desc: a decision does no I/O }
            - { pkg: os/exec, desc: a decision does no I/O }
        # The same decisions on a virtual clock.
        sim:
          files: ["**/scheduler/internal/sim/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sparkyard/sparkyard/scheduler/api
            - github.com/sparkyard/sparkyard/scheduler/internal/loop
            - github.com/sparkyard/sparkyard/scheduler/internal/sim
            - github.com/sparkyard/sparkyard/scheduler/internal/decide
            - github.com/sparkyard/sparkyard/scheduler/internal/declare
            - github.com/sparkyard/sparkyard/scheduler/internal/text
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
        # What the leader talks to.
        edge:
          files: ["**/scheduler/internal/edge/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sparkyard/sparkyard/scheduler/api
            - github.com/sparkyard/sparkyard/scheduler/internal/loop
            - github.com/sparkyard/sparkyard/scheduler/internal/text
            - github.com/sparkyard/sparkyard/scheduler/internal/edge
            - github.com/sparkyard/sparkyard/scheduler/internal/decide
            - github.com/sparkyard/sparkyard/scheduler/internal/server/config
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
        # What runs on a worker.
        node:
          files: ["**/scheduler/internal/node/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sparkyard/sparkyard/scheduler/api
            - github.com/sparkyard/sparkyard/scheduler/internal/loop
            - github.com/sparkyard/sparkyard/scheduler/internal/text
            - github.com/sparkyard/sparkyard/scheduler/internal/node
            - github.com/sparkyard/sparkyard/scheduler/internal/edge/consul
            - github.com/sparkyard/sparkyard/scheduler/internal/tlsbatch
            - github.com/sparkyard/sparkyard/scheduler/internal/server/config
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
        # The SQL gateway.
        sql:
          files: ["**/scheduler/internal/sql/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/sparkyard/sparkyard/scheduler/api
            - github.com/sparkyard/sparkyard/scheduler/internal/loop
            - github.com/sparkyard/sparkyard/scheduler/internal/sql
            - github.com/sparkyard/sparkyard/scheduler/internal/tlsbatch
            - github.com/sparkyard/sparkyard/scheduler/internal/decide
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler, desc: imports point inward }
        # The leader's services.
        leader:
          files: ["**/scheduler/internal/leader/**", "!$test"]
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/front, desc: the leader knows no protocol of its clients }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/server/raftnode, desc: the leader knows the log only as an interface }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/node/launcher, desc: the leader shares only node/protocol with tasks }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/sim, desc: imports point inward }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/cli, desc: imports point inward }
        # What clients talk to.
        front:
          files: ["**/scheduler/internal/front/**", "!$test", "!**/apitest/**"]
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/decide, desc: a front end asks the leader }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/edge/nomad, desc: a front end asks the leader }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/edge/consul, desc: a front end asks the leader }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/node/launcher, desc: a front end shares only node/protocol with tasks }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/cli, desc: imports point inward }
        # The assembly of a server.
        server:
          files: ["**/scheduler/internal/server/**", "!$test"]
          deny:
            - { pkg: github.com/sparkyard/sparkyard/scheduler/cli, desc: imports point inward }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/dev, desc: imports point inward }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/sim, desc: imports point inward }
            - { pkg: github.com/sparkyard/sparkyard/scheduler/internal/node/launcher, desc: imports point inward }
        nomad:
          list-mode: lax
          allow: [github.com/hashicorp/nomad/api]
          deny:
            - { pkg: github.com/hashicorp/nomad, desc: of Nomad only the api module is open source }
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: var-declaration
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
