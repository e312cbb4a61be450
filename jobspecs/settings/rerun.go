package settings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// Changed returns a submitted program with changes laid over it. Settings are changed one by one. A list of files is
// replaced whole, and is emptied by its setting with no value, as `--jars ""` gives.
func Changed(p, changes runspec.Program) runspec.Program {
	conf := map[string]string{}
	maps.Copy(conf, p.Conf)
	for _, list := range fileLists {
		named := slices.ContainsFunc(list.keys, func(key string) bool { _, ok := changes.Conf[key]; return ok })
		if named || len(*list.of(&changes)) > 0 {
			*list.of(&p) = *list.of(&changes)
			maps.DeleteFunc(conf, func(key, _ string) bool { return slices.Contains(list.keys, key) })
		}
	}
	dropTranslated(conf, changes.Conf)
	Overlay(conf, changes.Conf)
	p.Conf, p.Class = conf, cmp.Or(changes.Class, p.Class)
	if len(changes.Args) > 0 {
		p.Args = changes.Args
	}
	return p
}

// ListsFiles reports whether a setting is a list of files, as spark.jars is.
func ListsFiles(key string) bool {
	return slices.ContainsFunc(fileLists, func(l fileList) bool { return slices.Contains(l.keys, key) })
}
