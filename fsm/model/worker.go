package model

import (
	"slices"
	"time"
)

// Worker is a Nomad client node with Spark on it.
type Worker struct {
	// ID is the Nomad node's ID.
	ID         string `json:"id"`
	Name       string `json:"name"`
	Engine     string `json:"engine"`
	Datacenter string `json:"datacenter,omitempty"`
	NodePool   string `json:"node_pool,omitempty"`
	CU         int    `json:"cu"`
	// MHzPerCU is the Nomad CPU share that one CU reserves on this node.
	MHzPerCU int `json:"mhz_per_cu"`
	GPUs     int `json:"gpus,omitempty"`
	// Launcher is the path of the sparkyard binary, as tasks see it.
	Launcher string    `json:"launcher"`
	Runtimes []Runtime `json:"runtimes"`
	// Level is the highest level of a run that the launcher reads. Zero stands for the oldest.
	Level int `json:"level,omitempty" since:"2"`
	// Volumes bring the launcher and the runtimes into isolated tasks.
	Volumes []Volume `json:"volumes,omitempty"`

	// Healthy is Consul's verdict, and Eligible is Nomad's: up, eligible and not
	// draining. New tasks need both; running tasks need neither.
	Healthy  bool `json:"healthy"`
	Eligible bool `json:"eligible"`
	// Fault says why the worker is not healthy or not eligible.
	Fault Fault `json:"fault,omitzero" since:"2"`
	// Rest is set while the worker gets no tasks because probes fail on it. StartFailedAt is about when a start last
	// failed there. The FSM keeps both.
	Rest          Fault     `json:"rest,omitzero" since:"2"`
	StartFailedAt time.Time `json:"start_failed_at,omitzero" since:"2"`
	// ForeignCU is the part of CU that other Nomad jobs leave unusable.
	ForeignCU int `json:"foreign_cu,omitempty"`
	// Unsuited names the groups and pools whose template constraints this node fails. See UnsuitedPool.
	Unsuited []string `json:"unsuited,omitempty"`

	// Secondary marks a worker that a scale-down may remove, and Drain one that is
	// being emptied. The FSM keeps both.
	Secondary bool  `json:"secondary,omitempty"`
	Drain     Drain `json:"drain,omitzero"`

	// BookedCU and BookedGPUs are sums over the worker's tasks, kept by the FSM.
	BookedCU   int `json:"booked_cu,omitempty"`
	BookedGPUs int `json:"booked_gpus,omitempty"`
}

// Runtime is one Spark installation, with paths as tasks see them.
type Runtime struct {
	Version   string `json:"version"`
	SparkHome string `json:"spark_home"`
	JavaHome  string `json:"java_home"`
	Python    string `json:"python,omitempty"`
	// Cache is the folder in which the worker keeps a class-data archive for this runtime.
	Cache string `json:"cache,omitempty" since:"2"`
}

// Usable reports whether new tasks may be placed on the worker.
func (w *Worker) Usable() bool { return w.Healthy && w.Eligible && !w.Draining() && !w.Rested() }

// Rested reports whether the worker is kept from new tasks because they cannot start on it.
func (w *Worker) Rested() bool { return w.Rest.Cause != "" }

// FreeCU is the room left for new tasks.
func (w *Worker) FreeCU() int { return max(0, w.CU-w.ForeignCU-w.BookedCU) }

// Runtime finds the installation of a Spark version.
func (w *Worker) Runtime(version string) (Runtime, bool) {
	for _, r := range w.Runtimes {
		if r.Version == version {
			return r, true
		}
	}
	return Runtime{}, false
}

// Suits reports whether the run's tasks could work here, if there were room.
func (w *Worker) Suits(r *Run) bool {
	_, ok := w.Runtime(r.Runtime)
	return ok && w.Engine == r.Engine && w.Level >= r.Level && !slices.Contains(w.Unsuited, r.Group)
}

// Outdated reports whether an upgrade is all that the worker needs to suit the run.
func (w Worker) Outdated(r *Run) bool {
	old := w.Level < r.Level
	w.Level = r.Level
	return old && w.Suits(r)
}

// WithBookingsOf returns w with the fields that the FSM keeps, taken from the record that w replaces. A worker that
// has shrunk below its bookings keeps their size, with no room to spare, until they end.
func (w Worker) WithBookingsOf(old *Worker) Worker {
	w.BookedCU, w.BookedGPUs = old.BookedCU, old.BookedGPUs
	w.Secondary, w.Drain = old.Secondary, old.Drain
	w.Rest, w.StartFailedAt = old.Rest, old.StartFailedAt
	if over := w.BookedCU - w.CU; over > 0 {
		w.CU += over
		w.ForeignCU += over
	}
	return w
}
