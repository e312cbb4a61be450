package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// reopenTime is how long a node that was taken back may look eligible only because Nomad's data is stale.
const reopenTime = 2 * time.Second

// syncMachines keeps each machine's state in step with its worker.
func (e *evaluation) syncMachines() {
	for _, m := range e.machines {
		h := e.hostOf[m.Name]
		if e.handled[h] {
			continue
		}
		move := fsm.MoveMachine{Engine: m.Engine, Name: m.Name, From: m.State}
		alive := h != nil && h.Healthy
		switch m.State {
		case model.MachineRequested, model.MachineBooting:
			if alive && (h.Eligible || h.Draining()) {
				move.To = model.MachineUp
				e.memory.noteBoot(e.in.Now.Sub(m.Since))
			} else if e.reached(m.Since.Add(e.policy.BootTimeout)) && e.isEmpty(m, h) {
				move.To, move.Failure = model.MachineRemoving, fmt.Sprintf(
					"for %s no healthy worker of engine %s was announced from an eligible Nomad node of that name", e.policy.BootTimeout, m.Engine)
			}
		case model.MachineUp:
			if !alive {
				move.To = model.MachineBooting
			}
		case model.MachineDraining:
			if h != nil && !h.Draining() {
				move.To = model.MachineReturning
			} else if h == nil && e.isEmpty(m, h) {
				move.To = model.MachineRemoving
			}
		case model.MachineReturning:
			move.To = e.reopen(m, h)
		case model.MachineRemoving:
		}
		if move.To != "" {
			e.commit(&move)
		}
	}
}

// reopen returns the next state of a machine that was taken back, if it has one yet.
func (e *evaluation) reopen(m *model.Machine, h *host) model.MachineState {
	switch {
	case h == nil || !h.Healthy:
		return model.MachineBooting
	case h.Draining() || (h.Eligible && e.reached(m.Since.Add(reopenTime))):
		return model.MachineUp
	}
	e.out.Open = append(e.out.Open, h.ID)
	return ""
}

// isEmpty reports whether nothing runs on a machine.
func (e *evaluation) isEmpty(m *model.Machine, h *host) bool {
	if h != nil && h.BookedCU > 0 {
		return false
	}
	job, err := e.in.Occupant(m.Name)
	return err == nil && job == ""
}

// assignPrimaries makes machines primary if too few workers were started by hand, and secondary if too many are.
func (e *evaluation) assignPrimaries() {
	short := e.policy.PrimaryWorkers
	for _, h := range e.hosts {
		if h.machine == nil && h.inService() {
			short--
		}
	}
	booked := func(m *model.Machine) int {
		if h := e.hostOf[m.Name]; h != nil {
			return h.BookedCU
		}
		return -1
	}
	candidates := slices.DeleteFunc(slices.Clone(e.machines), func(m *model.Machine) bool {
		h := e.hostOf[m.Name]
		return m.State == model.MachineRemoving || m.State == model.MachineDraining || (h != nil && h.Draining())
	})
	// Prefer those that are primary already, and then the busiest, which would cost the most to empty.
	slices.SortStableFunc(candidates, func(a, b *model.Machine) int {
		return cmp.Or(compareBool(b.Primary, a.Primary), cmp.Compare(booked(b), booked(a)))
	})
	for i, m := range candidates {
		if primary := i < short; primary != m.Primary {
			e.commit(&fsm.SetPrimary{Machine: m.Name, Primary: primary})
		}
	}
}
