package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/duration"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

const (
	maxPriority = 1_000_000
	maxLabels   = 32
)

var (
	labelPattern   = lazy.Regexp(`^[A-Za-z0-9][\w./-]{0,62}$`)
	runtimePattern = lazy.Regexp(`^(\d[\w.+-]{0,63})?$`)
)

// scheduling reads the settings that the scheduler acts on and Spark does not.
func (r *reader) scheduling(in Input, out *Resolved) {
	if !runtimePattern().MatchString(r.text(runspec.ConfRuntime)) {
		r.fail("%s is %s: want a Spark version, such as 3.5 or 4.1.2", runspec.ConfRuntime, secrets.Quote(r.conf[runspec.ConfRuntime]))
	}
	out.Runtime = cmp.Or(r.text(runspec.ConfRuntime), in.Engine.Runtime)
	out.Labels = r.labels()
	out.Priority = r.integer(runspec.ConfPriority, 0, -maxPriority, maxPriority)
	out.Preemptible = r.boolean(runspec.ConfPreemptible, false)
	out.AllOrNothing = r.boolean(runspec.ConfAllOrNothing, false)
	out.Deadline = r.deadline(in.Now)
	if in.Pool != nil {
		out.QueueTimeout = model.DefaultPoolQueueTimeout
	}
	out.QueueTimeout = r.duration(runspec.ConfQueueTimeout, out.QueueTimeout)

	limit := in.Group.MaxRunTime
	out.MaxRunTime = cmp.Or(r.duration(runspec.ConfMaxRunTime, 0), limit)
	if limit > 0 && out.MaxRunTime > limit {
		out.warn("the run may take %s, the limit of group %s, not the %s that it asks for", limit, in.Group.Name, out.MaxRunTime)
		out.MaxRunTime = limit
	}

	r.retries(in.Mode, out)
}

func (out *Resolved) warn(format string, args ...any) {
	out.Warnings = append(out.Warnings, fmt.Sprintf(format, args...))
}

func (r *reader) deadline(now time.Time) time.Time {
	text := r.text(runspec.ConfDeadline)
	if text == "" {
		return time.Time{}
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		if year := at.UTC().Year(); year < 1970 || year > 9999 {
			r.fail("%s is %s: in UTC it must lie in the years 1970 to 9999", runspec.ConfDeadline, secrets.Quote(text))
		}
		return at.UTC()
	}
	d, err := duration.Parse(text)
	if err != nil {
		r.fail("%s is %s: want a time with its zone, such as 2030-01-31T06:00:00Z, or a duration, such as 2h", runspec.ConfDeadline, secrets.Quote(text))
	}
	return now.Add(d).UTC()
}

func (r *reader) labels() map[string]string {
	var labels map[string]string
	for key, value := range r.conf {
		if name, ok := strings.CutPrefix(key, runspec.ConfLabelPrefix); ok {
			if labels == nil {
				labels = map[string]string{}
			}
			labels[name] = value
		}
	}
	if len(labels) > maxLabels {
		r.fail("the run has %d labels, and the limit is %d", len(labels), maxLabels)
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if !labelPattern().MatchString(name) || len(labels[name]) > maxNameBytes {
			r.fail("label %s: want a name of up to 63 letters, digits and ._/- and a value of up to %d bytes", secrets.Quote(name), maxNameBytes)
		}
	}
	// Labels are stored and shown in the clear.
	return secrets.Mask(labels)
}

// name is what the run is listed as. Spark itself gets spark.app.name whole.
func (r *reader) name(p *runspec.Program) string {
	return RunName(cmp.Or(r.text(keyName), p.Class, p.Main.Name, "spark"))
}

const keyName = "spark.app.name"

// HasName reports whether settings give a run its name.
func HasName(conf map[string]string) bool { return Named(keyName, conf) != "" }

// RunName makes an application's name fit to be stored and shown in the clear.
func RunName(name string) string {
	name = secrets.MaskText(strings.TrimSpace(name))
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
}

// gpus is how many devices each task of a role gets.
func (r *reader) gpus(role model.Role, group *model.GroupSpec, unset int) int {
	const most = 64
	key := prefix + string(role) + ".gpus"
	n := r.integer(key, r.integer(roleKey(role, "resource.gpu.amount"), unset, 0, most), 0, most)
	if n > 0 && unset == 0 && group.Type != model.GroupML {
		r.fail("the %s asks for %s, but group %s is of type %s, and only ml groups have GPUs", role, model.Plural(n, "GPU"), group.Name, group.Type)
	}
	return n
}
