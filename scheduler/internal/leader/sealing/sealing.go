// Package sealing converts settings, files and runs' specifications between their three
// forms: plain for use, sealed (encrypted) for storage, and masked for display.
package sealing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
)

// Sealer seals and opens with the installation's key.
type Sealer struct {
	Keys   *keyring.Keyring
	Config config.Server
}

// SealSpec returns a run's specification as it is stored, together with its request unless that is nil.
func (s *Sealer) SealSpec(spec runspec.Spec, request *Request) ([]byte, error) {
	plain, err := json.Marshal(sealedRun{spec, request.shortenedBy(spec)})
	return s.Keys.Seal([]byte(shorten.Replace(string(plain)))), err
}

// OpenSpec returns a run's specification.
func (s *Sealer) OpenSpec(run *model.Run) (spec runspec.Spec, err error) {
	err = s.openRun(run, &spec)
	return spec, err
}

func (s *Sealer) openRun(run *model.Run, into any) error {
	plain, err := s.Keys.Open(run.Spec)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(spellOut.Replace(string(plain))), into)
}

// MaskEngine returns an engine as it is shown: with no secret, and its files by name and digest.
func MaskEngine(engine model.Engine) model.Engine {
	engine.Parameters, engine.ConfigFiles = maskConf(engine.Parameters), slices.Clone(engine.ConfigFiles)
	for i := range engine.ConfigFiles {
		engine.ConfigFiles[i].Content = nil
	}
	return engine
}

// EngineSite returns the settings and files that an engine gives its next run.
func (s *Sealer) EngineSite(engine *model.Engine) (site settings.Site, err error) {
	if site.Conf, err = s.OpenConf(engine.Parameters); err != nil {
		return site, err
	}
	for _, file := range engine.ConfigFiles {
		content, err := s.Keys.Open(file.Content)
		if err != nil {
			return site, err
		}
		site.Files = append(site.Files, model.ConfigFile{Name: file.Name, Content: content})
	}
	// The warehouse of `sparkyard dev` is a folder of its machine, which an isolated task does not see.
	if catalog := s.Config.DevCatalog; catalog != nil && engine.TaskDriver == model.DriverRawExec {
		conf := settings.Beneath(map[string]string{settings.KeyMetastore: catalog.Metastore, settings.KeyWarehouse: catalog.Warehouse}, site)
		maps.Copy(conf, site.Conf)
		site.Conf = conf
	}
	return site, nil
}

// SiteDigest is a digest of an engine's parameters and files. It is empty for an engine that has none.
func SiteDigest(engine *model.Engine) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(engine.Parameters)) {
		parts = append(parts, key, engine.Parameters[key])
	}
	for _, file := range engine.ConfigFiles {
		parts = append(parts, file.Name, file.Digest)
	}
	if len(parts) == 0 {
		return ""
	}
	return access.ShortKey(parts...)
}

// BehindEngine reports whether any of a sql group's servers started with other parameters or files than its engine has now.
func (s *Sealer) BehindEngine(state *fsm.State, group string) bool {
	for server := range state.SQLServers(group) {
		if run := state.Run(server.Run); run != nil && !run.State.Terminal() {
			if spec, err := s.OpenSpec(run); err == nil && spec.Origin != SiteDigest(state.Engine(run.Engine)) {
				return true
			}
		}
	}
	return false
}

// CheckMasks refuses a masked value that has no stored value behind it, as when settings are copied from another object.
func CheckMasks(conf, stored map[string]string) error {
	for key, value := range conf {
		if value == secrets.Masked && stored[key] == "" {
			return fmt.Errorf("%s is %s, which only hides a secret; give its value", key, secrets.Masked)
		}
	}
	return nil
}

// SealConf encrypts the secrets among settings. A masked value keeps the stored one, so that what was
// read from the API can be applied again.
func (s *Sealer) SealConf(conf, stored map[string]string) map[string]string {
	sealed := maps.Clone(conf)
	for key, value := range conf {
		if value == secrets.Masked && stored[key] != "" {
			sealed[key] = stored[key]
		} else if secrets.IsSecret(key, value) || keyring.IsSealed(value) {
			sealed[key] = s.Keys.SealText(value)
		}
	}
	return sealed
}

// OpenConf decrypts the secrets among stored settings.
func (s *Sealer) OpenConf(stored map[string]string) (conf map[string]string, err error) {
	conf = make(map[string]string, len(stored))
	for key, value := range stored {
		if conf[key], err = s.Keys.OpenText(value); err != nil {
			return nil, err
		}
	}
	return conf, nil
}

// maskConf returns stored settings as they are shown.
func maskConf(stored map[string]string) map[string]string {
	shown := maps.Clone(stored)
	for key, value := range stored {
		if keyring.IsSealed(value) {
			shown[key] = secrets.Masked
		}
	}
	return shown
}

// MaskGroup returns a group with its secrets masked.
func MaskGroup(spec model.GroupSpec) model.GroupSpec {
	spec.Parameters, spec.StaticParameters = maskConf(spec.Parameters), maskConf(spec.StaticParameters)
	return spec
}

// GroupConf returns the settings that a group gives its next run. The group has its inherited settings filled in.
func (s *Sealer) GroupConf(state *fsm.State, group *model.Group) (map[string]string, error) {
	static := group.AppliedParameters
	if group.State == model.GroupSuspended || group.State == model.GroupRestarting {
		static = group.StaticParameters // The run is admitted only after a fresh start.
	}
	conf := map[string]string{}
	maps.Copy(conf, static)
	// The groups are laid over each other from the top, since a setting can replace one of another name, as a size does.
	layers := []*model.Group{group}
	if group.Parent != "" {
		layers = append([]*model.Group{cmp.Or(state.Group(group.Name), group)}, state.Ancestors(group.Name)...)
	}
	for _, layer := range slices.Backward(layers) {
		own := maps.Clone(static)
		maps.DeleteFunc(own, func(key, _ string) bool { _, set := layer.StaticParameters[key]; return !set })
		settings.Overlay(conf, own)
		settings.Overlay(conf, layer.Parameters)
	}
	return s.OpenConf(conf)
}

// MaskApplication returns an application with its secrets masked.
func MaskApplication(application model.Application) model.Application {
	application.Parameters = maskConf(application.Parameters)
	return application
}
