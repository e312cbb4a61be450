package sqlgroups

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"strings"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
)

// Drafts turns programs into runs.
type Drafts interface {
	BuildInGroup(state *fsm.State, site settings.Site, group *model.Group, owner string, program api.Program, mode model.Mode) (*draft.Draft, error)
	CheckLevel(ctx context.Context, d *draft.Draft) error
	Seal(d *draft.Draft) (model.Run, error)
}

// Nomad is the part of Nomad's API that this package calls.
type Nomad interface {
	Port(ctx context.Context, namespace, alloc, label string) (string, error)
}

// Host implements gateway.Host.
type Host struct {
	Log    *commit.Log
	Sealer *sealing.Sealer
	Drafts Drafts
	Nomad  Nomad
	Keys   *keyring.Keyring
}

// serverDefaults are settings of every sql group's server. The parameters of the group and its engine override them.
var serverDefaults = map[string]string{
	// With a cached list of a table's files, a session would miss what other clusters and jobs write to the table.
	"spark.sql.filesourceTableRelationCacheSize": "0",
	// The gateway closes sessions itself. This timeout frees only those that it failed to close.
	"spark.connect.session.manager.defaultSessionTimeout": "7d",
}

// uncacheIceberg turns each Iceberg catalog's table cache off by default, so that a session sees what others write.
func uncacheIceberg(defaults map[string]string, layers ...map[string]string) {
	for _, layer := range layers {
		for key, class := range layer {
			name, ok := strings.CutPrefix(key, "spark.sql.catalog.")
			if ok && !strings.Contains(name, ".") && strings.HasPrefix(class, "org.apache.iceberg.") {
				defaults[key+".cache-enabled"] = "false"
			}
		}
	}
}

// State returns the present state.
func (h *Host) State() *fsm.State { return h.Log.State() }

// Commit applies a command, at most once for a key that is not empty.
func (h *Host) Commit(ctx context.Context, key string, command fsm.Command) (fsm.Result, error) {
	return h.Log.Commit(ctx, fsm.Entry{Key: key, Command: command})
}

// Seal encrypts what the gateway stores.
func (h *Host) Seal(plain []byte) []byte { return h.Keys.Seal(plain) }

// Open decrypts what Seal returned.
func (h *Host) Open(sealed []byte) ([]byte, error) { return h.Keys.Open(sealed) }

// Parameters returns a group's dynamic parameters, with their secrets decrypted.
func (h *Host) Parameters(group *model.Group) (map[string]string, error) {
	return h.Sealer.OpenConf(group.Parameters)
}

// Address asks Nomad where a server's Spark Connect port is.
func (h *Host) Address(ctx context.Context, run string) (string, error) {
	task := h.Log.State().DriverTask(run)
	if task == nil {
		return "", fsm.Refuse(fsm.ErrGone, "%s has no driver", run)
	}
	return h.Nomad.Port(ctx, task.Job.Namespace, task.Alloc, "connect")
}

// Secure starts TLS on a new connection to a server's Spark Connect port, if that port has TLS.
func (h *Host) Secure(ctx context.Context, run *model.Run, conn net.Conn) (net.Conn, error) {
	secret, err := h.PortSecret(run)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return protocol.SecurePort(ctx, conn, secret)
}

// PortSecret returns the secret of the TLS on a server's port, or nothing if that is in clear.
func (h *Host) PortSecret(run *model.Run) (string, error) {
	task := h.Log.State().DriverTask(run.ID)
	if task == nil {
		return "", fsm.Refuse(fsm.ErrGone, "%s has no driver", run.ID)
	}
	spec, err := h.Sealer.OpenSpec(run)
	if err != nil {
		return "", err
	}
	return protocol.PortSecret(task, spec), nil
}

// Credential is what a server's Spark Connect port asks for.
func (h *Host) Credential(run *model.Run) string { return access.ConnectCredential(h.Keys, run) }

// ServerRun builds the run of a group's Spark Connect server. A user's own server is that user's run.
func (h *Host) ServerRun(ctx context.Context, stored *model.Group, user string) (model.Run, error) {
	state := h.Log.State()
	group := *cmp.Or(state.Inherited(stored.Name), stored)
	engine := state.Engine(group.Engine)
	if engine == nil {
		return model.Run{}, fsm.Refuse(fsm.ErrGone, "there is no engine %q", group.Engine)
	}
	site, err := h.Sealer.EngineSite(engine)
	if err != nil {
		return model.Run{}, err
	}
	defaults := maps.Clone(serverDefaults)
	if strings.HasPrefix(engine.Runtime, "3") {
		defaults[api.ConfRuntime] = "4"
	}
	if site.NamesMetastore() {
		// An application asks for Hive support in its code, and a server has no such code.
		defaults["spark.sql.catalogImplementation"] = "hive"
	}
	uncacheIceberg(defaults, site.Conf, group.StaticParameters, group.Parameters)
	maps.Copy(defaults, site.Conf)
	site.Conf = defaults
	group.AppliedParameters = group.StaticParameters
	program := api.Program{Class: spark.SQLServerClass, Conf: map[string]string{"spark.app.name": "SQL server of " + group.Name}}
	d, err := h.Drafts.BuildInGroup(state, site, &group, cmp.Or(user, model.AdminUser), program, model.ModeCluster)
	if err != nil {
		return model.Run{}, err
	}
	if model.CompareVersions(d.Run.Runtime, "4") < 0 {
		return model.Run{}, fsm.Refuse(fsm.ErrInvalid, "a sql group needs Spark 4, and this one would get %s", d.Run.Runtime)
	}
	d.Spec.Origin = sealing.SiteDigest(engine)
	if err := h.Drafts.CheckLevel(ctx, d); err != nil {
		return model.Run{}, err
	}
	return h.Drafts.Seal(d)
}
