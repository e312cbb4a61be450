package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// Overlay copies upper's settings into lower. Where the two express one thing with different keys, such as a
// number of CUs and a heap size, lower's keys are removed.
func Overlay(lower, upper map[string]string) {
	displace := func(upperKeys []string, lowerKeys ...string) {
		if slices.ContainsFunc(upperKeys, func(key string) bool { return upper[key] != "" }) {
			for _, key := range lowerKeys {
				delete(lower, key)
			}
		}
	}
	for _, role := range []model.Role{model.RoleDriver, model.RoleExecutor} {
		parts := []string{roleKey(role, "cores"), roleKey(role, "memory")}
		displace([]string{cuKey(role)}, parts...)
		displace(parts, cuKey(role))
	}
	displace([]string{keyInstances}, runspec.ConfDriverOnly)
	displace([]string{keyQueue}, runspec.ConfGroup)
	if strings.EqualFold(upper[runspec.ConfDriverOnly], "true") {
		delete(lower, keyInstances)
	}
	if strings.EqualFold(upper[keySupervise], "true") {
		displace([]string{keySupervise}, runspec.ConfMaxAttempts, keyYARNAttempts)
	}
	maps.Copy(lower, upper)
}

// overlayRun lays a run's settings over its group's.
func overlayRun(group, run map[string]string) map[string]string {
	// Lists of dependencies add up, so that a run cannot lose its group's by naming its own.
	for _, key := range []string{keyPackages, "spark.jars.repositories"} {
		if run[key] != "" && group[key] != "" {
			run[key] += "," + group[key]
		}
	}
	Overlay(group, run)
	return group
}

// WithApplication fills in a program from a saved application, whose parameters must already be decrypted.
func WithApplication(p runspec.Program, a model.Application) runspec.Program {
	saved := map[string]string{runspec.ConfGroup: a.Group, "spark.app.name": a.Name}
	if a.Pool != "" {
		saved[runspec.ConfPool] = a.Pool
	}
	maps.Copy(saved, a.Parameters)
	own := map[string]string{}
	maps.Copy(own, p.Conf)
	dropTranslated(saved, own)
	p.Conf = overlayRun(saved, own)
	if p.Main == (model.Resource{}) {
		p.Main = a.Main
		if len(p.Args) == 0 {
			p.Args = a.Args
		}
	}
	if !isPython(&p) {
		p.Class = cmp.Or(p.Class, a.Class)
	}
	return p
}

// dropTranslated removes from lower the settings that upper gives under their YARN or Kubernetes names, so that upper's win.
func dropTranslated(lower, upper map[string]string) {
	for key := range upper {
		for _, meant := range translate(key) {
			delete(lower, meant)
		}
	}
}

// Named returns the value of key, such as the name of a pool, from the first layer that has the key. An empty
// value counts, so a run can opt out of the pool that a later layer names.
func Named(key string, layers ...map[string]string) string {
	for _, layer := range layers {
		if name, ok := layer[key]; ok {
			return strings.TrimSpace(name)
		}
	}
	return ""
}
