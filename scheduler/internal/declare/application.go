package declare

import (
	"fmt"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func applicationSettings(a *model.Application) settingList {
	return settingList{
		textSetting("group", &a.Group),
		textSetting("pool", &a.Pool),
		{read: func(b *body) { readMain(b, a) }, show: func(f *fields) { f.text("file", withAlias(a.Main.URI, a.Main.Alias)) }},
		textSetting("class", &a.Class),
		{read: func(b *body) { a.Args = readArguments(b) }, show: func(f *fields) {
			if len(a.Args) > 0 {
				f.text("args", fmt.Sprintf("%q", a.Args))
			}
		}, write: func(w *writer) { w.list("args", a.Args) }},
		{
			read:  func(b *body) { readSizesAndParameters(b, a) },
			show:  func(f *fields) { f.parameters("parameters", a.Parameters) },
			write: func(w *writer) { w.entries("parameters", a.Parameters) },
		},
	}
}

func readMain(b *body, a *model.Application) {
	if source := b.text("file", ""); source != "" && !settings.IsRemote(source) {
		b.fail("file", "file must be a source that workers can read, such as s3a://, https:// or local:/; give a file on this machine to submit")
	} else if source != "" {
		var err error
		if a.Main, err = settings.RemoteResource(source); err != nil {
			b.fail("file", "file: %v", err)
		}
	} else if b.has("args") {
		b.fail("args", "args need file; a file given to submit comes with its own")
	}
}

// readSizesAndParameters stores driver_cu, executor_cu, executors and autotune as the parameters that they are short for.
func readSizesAndParameters(b *body, a *model.Application) {
	a.Parameters = readParameters(b, "parameters", map[string]hcl.Range{})
	set := func(name, key, value string) {
		if _, twice := a.Parameters[key]; twice {
			b.fail(name, "%s is also set, as the parameter %s", name, key)
		} else if a.Parameters == nil {
			a.Parameters = map[string]string{key: value}
		} else {
			a.Parameters[key] = value
		}
	}
	for _, short := range [][2]string{{"driver_cu", api.ConfDriverCU}, {"executor_cu", api.ConfExecutorCU}, {"executors", "spark.executor.instances"}} {
		if n := b.number(short[0], 0, 1); n > 0 {
			set(short[0], short[1], strconv.Itoa(n))
		}
	}
	if value := choice(b, "autotune", "", "true", "false"); value != "" {
		set("autotune", api.ConfAutotune, value)
	}
}

// readArguments keeps each argument as it is written, spaces included.
func readArguments(b *body) (args []string) {
	expr := b.expression("args")
	list, ok := expr.(*hclsyntax.TupleConsExpr)
	if !ok {
		if expr != nil {
			b.fail("args", `args must be a list, such as ["--date", "today"]`)
		}
		return nil
	}
	for _, item := range list.Exprs {
		arg, _ := b.file.literal("an item of args", item)
		args = append(args, arg)
	}
	return args
}
