package settings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// KeyIvySettings names the file with which --packages are resolved.
const KeyIvySettings = "spark.jars.ivySettings"

// Changed returns a submitted program with changes laid over it. Settings are changed one by one. A list of files is
// replaced whole, and is emptied by its setting with no value, as `--jars ""` gives.
func Changed(p, changes runspec.Program) runspec.Program {
	conf := map[string]string{}
	maps.Copy(conf, p.Conf)
	// The Ivy settings travel among the files, but change apart from them.
	ivy := takeIvySettings(&p)
	if _, changed := changes.Conf[KeyIvySettings]; changed {
		ivy = takeIvySettings(&changes)
	}
	for _, list := range fileLists {
		named := slices.ContainsFunc(list.keys, func(key string) bool { _, ok := changes.Conf[key]; return ok })
		if named || len(*list.of(&changes)) > 0 {
			*list.of(&p) = *list.of(&changes)
			maps.DeleteFunc(conf, func(key, _ string) bool { return slices.Contains(list.keys, key) })
		}
	}
	p.Files = slices.Concat(p.Files, ivy)
	dropTranslated(conf, changes.Conf)
	Overlay(conf, changes.Conf)
	p.Conf, p.Class = conf, cmp.Or(changes.Class, p.Class)
	if len(changes.Args) > 0 {
		p.Args = changes.Args
	}
	return p
}

// takeIvySettings removes the file that KeyIvySettings names from a program's files, and returns it if it was there.
func takeIvySettings(p *runspec.Program) []model.Resource {
	at := slices.IndexFunc(p.Files, func(file model.Resource) bool { return file.Name != "" && file.Name == p.Conf[KeyIvySettings] })
	if at < 0 {
		return nil
	}
	taken := p.Files[at : at+1]
	p.Files = slices.Concat(p.Files[:at], p.Files[at+1:])
	return taken
}

// ListsFiles reports whether a setting is a list of files, as spark.jars is.
func ListsFiles(key string) bool {
	return slices.ContainsFunc(fileLists, func(l fileList) bool { return slices.Contains(l.keys, key) })
}
