package sizing

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// The rules' names.
const (
	TooMuchMemory   = "too_much_memory"
	TooLittleMemory = "too_little_memory"
	IdleCores       = "idle_cores"
	Skew            = "skew"
	Spill           = "spill"
	TinyTasks       = "tiny_tasks"
	TinyFiles       = "tiny_files"
)

// Finding is one fault of a run. The flags of all findings can be used together.
type Finding struct {
	Rule string
	// Role is set for a finding about a size.
	Role             model.Role
	Evidence, Remedy string
	// Flags are options of `sparkyard submit`, each with its value.
	Flags []string
}

// telling is how long a run that has not succeeded must have run, before its figures count as all that it needs.
const telling = 10 * time.Minute

// Advise returns a run's faults, and a sentence for each thing that cannot be judged.
func (r Run) Advise() (findings []Finding, unknown []string) {
	ran := r.Used.Driver.Millis
	if r.Used.Spark != nil {
		ran = max(ran, TimeWith(r.Used.Spark, r.Used.Spark.MostSlots).Milliseconds())
	}
	mayShrink := r.Succeeded || ran >= telling.Milliseconds()
	if !mayShrink {
		unknown = append(unknown, "Whether less would do is judged once the run has succeeded, or has run for 10 minutes.")
	}
	for _, role := range []model.Role{model.RoleDriver, model.RoleExecutor} {
		switch lacking := r.tooLittleMemory(role); {
		case r.Booked(role).CU == 0:
		case lacking != nil:
			findings = append(findings, lacking...)
		case !mayShrink:
		case r.Unmeasured(role) > 0:
			unknown = append(unknown, fmt.Sprintf("Whether a smaller %s would do is not known, since the measure of %s is missing or cut short.",
				role, model.Plural(r.Unmeasured(role), string(role))))
		case role == model.RoleDriver:
			findings = append(findings, r.oversizedDriver()...)
		default:
			findings = append(findings, r.oversizedExecutors()...)
		}
	}
	switch work := r.Used.Spark; {
	case work != nil:
		findings = slices.Concat(findings, r.skew(), r.spill(), r.tinyTasks(), r.tinyFiles())
		if r.Succeeded && !work.Final {
			unknown = append(unknown, "The driver's last report is missing, so its last stages may be too.")
		}
	case r.Shape.MaxExecutors > 0:
		unknown = append(unknown, "There is no report of Spark's tasks, so idle executors, skew, spill, and tiny tasks and files are not judged.")
	}
	return findings, unknown
}
