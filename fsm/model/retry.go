package model

import (
	"cmp"
	"time"
)

// Retry is a run's opt-in to further attempts. The zero value means none.
type Retry struct {
	// MaxAttempts counts the first attempt too. With a Window, it is the number of failures within it that ends the run.
	MaxAttempts int `json:"max_attempts,omitempty"`
	// Backoff is the wait after a first failure. It doubles with each further failure in a row.
	Backoff time.Duration `json:"backoff,omitempty"`
	// Window, unless zero, is for how long a failure counts.
	Window time.Duration `json:"window,omitempty" since:"2"`
	// Unlimited takes the place of MaxAttempts: no number of failures ends the run.
	Unlimited bool `json:"unlimited,omitempty" since:"2"`
}

// Enabled reports whether the run may be attempted more than once.
func (r Retry) Enabled() bool { return r.Unlimited || r.MaxAttempts > 1 }

// Supervised reports whether there is no bound on the attempts over the run's whole life.
func (r Retry) Supervised() bool { return r.Unlimited || r.Enabled() && r.Window > 0 }

// HealthyAfter is how long an attempt must last for the backoff to start over.
func (r Retry) HealthyAfter() time.Duration {
	const longest = 10 * time.Minute
	return min(cmp.Or(r.Window, longest), longest)
}

// Restarts is what a run with retries remembers of the attempts that have ended. Its size does not grow with their number.
type Restarts struct {
	// Excused counts the started attempts whose end was not held against the run, as after a drain.
	Excused int `json:"excused,omitempty"`
	// Streak counts the failures since the last attempt that lasted long enough to be healthy.
	Streak int `json:"streak,omitempty"`
	// FailedAt has the times of the failures that were within the window at the last one.
	FailedAt []time.Time `json:"failed_at,omitempty"`
	// Unlaunched counts the admissions that never started a driver, up to the last attempt that did start or was counted
	// as a failure. Only later ones count toward the limit on such admissions.
	Unlaunched int `json:"unlaunched,omitempty"`
	// Dropped marks the tasks whose logs are no longer kept, and DropsNext those that will go next.
	Dropped   TaskMark `json:"dropped,omitzero"`
	DropsNext TaskMark `json:"drops_next,omitzero"`
}

// TaskMark divides a run's tasks in two: those up to these numbers, which had all ended by At, and the later ones.
type TaskMark struct {
	Attempt  int       `json:"attempt,omitempty"`
	Executor int       `json:"executor,omitempty"`
	At       time.Time `json:"at,omitzero"`
}

// Covers reports whether the task of a name, such as "driver-1", lies before the mark.
func (m TaskMark) Covers(task string) bool {
	role, number := ParseTaskName(task)
	return role == RoleDriver && number <= m.Attempt || role == RoleExecutor && number <= m.Executor
}

// CrashLoopStreak is the number of failures in a row from which a run is in a crash loop.
const CrashLoopStreak = 3

// InCrashLoop reports whether an unfinished run keeps failing, and its present attempt, if any, is not healthy yet.
func (r *Run) InCrashLoop(now time.Time) bool {
	recovered := r.State.Active() && now.Sub(r.AdmittedAt) >= r.Retry.HealthyAfter()
	return r.Restarts.Streak >= CrashLoopStreak && !r.State.Terminal() && !recovered
}

// ShownName is the name under which users see the run.
func (r *Run) ShownName() string { return cmp.Or(r.CodeName, r.Name) }
