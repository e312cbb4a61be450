package autoscale

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func (e *evaluation) recommend() {
	switch p := e.policy; {
	case e.Workers > p.MaxWorkers:
		e.shrinkBy(e.Workers-p.MaxWorkers, fmt.Sprintf("max_workers is %d", p.MaxWorkers), true)
	case max(e.Needed, p.Floor()) > e.Workers:
		if !e.takeBack() {
			e.grow()
		}
	case e.Needed < e.Workers:
		e.shrink()
	}
}

// demand puts the inputs in words.
func (e *evaluation) demand() string {
	text := fmt.Sprintf("%d CU allocated and %d CU pending need %s", e.AllocatedCU, e.PendingCU, model.Plural(e.Needed, "worker"))
	if late := e.Needed - max(e.lasting, e.Workers); late > 0 {
		text += fmt.Sprintf(", of which %d would boot too late for the work", late)
	}
	return text
}

// intervalPassed reports whether the policy's interval has passed since the last step.
func (e *evaluation) intervalPassed() bool {
	return e.reached(e.in.State.Scaling(e.engine.Name).SteppedAt.Add(e.policy.Interval))
}

// average sets MeanNeeded.
func (e *evaluation) average(h *History, span time.Duration, limit int) {
	e.MeanNeeded = h.Mean(e.in.Now, span, limit)
	if !h.steady(e.in.Now, span) {
		e.pollAgain()
	}
}

// takeBack returns draining workers to service for as long as the demand has a use for one more. That needs no boot, so
// it ignores the policy's interval and scale-up factor.
func (e *evaluation) takeBack() bool {
	var draining []*host
	for _, h := range e.hosts {
		if h.Healthy && h.Drain.Cause == model.DrainScaleDown && h.machine != nil && h.machine.State == model.MachineDraining && !e.handled[h] {
			draining = append(draining, h)
		}
	}
	// The emptiest can take tasks soonest.
	slices.SortStableFunc(draining, func(a, b *host) int { return cmp.Compare(a.BookedCU, b.BookedCU) })
	var taken []*host
	for _, h := range draining {
		r := h.newRoom()
		// Its executors that have not been moved yet are among the pending.
		for _, x := range h.executors {
			if x.State.Serving() {
				r.cu += x.CU
			}
		}
		if e.Workers+len(taken) == e.policy.MaxWorkers {
			break
		}
		if e.unplaced = (rooms{r}).place(e.unplaced); r.promised || e.Workers+len(taken) < e.policy.Floor() {
			taken = append(taken, h)
		}
	}
	if len(taken) == 0 {
		return false
	}
	because := e.demand()
	if e.policy.Floor() > e.Needed {
		because = fmt.Sprintf("the minimum is %d", e.policy.Floor())
	}
	e.cancel(taken, fmt.Sprintf("%s, with %d in service", because, e.Workers))
	return true
}

// cancel ends the scale-down of some workers.
func (e *evaluation) cancel(hosts []*host, because string) {
	ids, names := identify(hosts)
	e.commit(&fsm.Scale{Engine: e.engine.Name, TakeBack: ids, Event: model.ScaleEvent{
		Action: model.ScaleCancel, Change: len(hosts), Workers: names, Inputs: new(e.ScaleInputs),
		Text: fmt.Sprintf("Taking back %d of %s: %s.", len(hosts), model.Plural(e.Draining, "draining worker"), because),
	}})
}

func (e *evaluation) grow() {
	p := e.policy
	e.average(&e.memory.lasting, p.Interval, math.MaxInt32)
	gap := min(max(e.MeanNeeded, float64(e.certain)), float64(e.lasting)) - float64(e.Workers)
	step, because := 0, ""
	if gap > 0 && e.intervalPassed() {
		step = Step(p, gap, e.Workers)
		because = fmt.Sprintf("%s (%.1f on average over %s), and scale_up_factor is %g", e.demand(), e.MeanNeeded, p.Interval, p.ScaleUpFactor)
	}
	if short := p.Floor() - e.Workers; short > step {
		step, because = short, fmt.Sprintf("the minimum is %d", p.Floor())
	}
	scaling := e.in.State.Scaling(e.engine.Name)
	switch {
	case because == "" && e.lasting <= e.Workers:
		e.stay("passing", e.demand())
	case because == "":
	case step == 0:
		e.stay("small", fmt.Sprintf("%s, which makes a step smaller than scale_up_min_fraction, %g, or none", because, p.ScaleUpMinFraction))
	case e.total >= p.MaxWorkers:
		e.stay("maximum", fmt.Sprintf("%s, but max_workers is %d and the engine has %d, those out of service included", e.demand(), p.MaxWorkers, e.total))
	case !e.reached(scaling.RetryAt):
		e.stay("failing", fmt.Sprintf("%s, but the last machines failed, so the next try is in %s", because, scaling.RetryAt.Sub(e.in.Now).Round(time.Second)))
	default:
		step = min(step, p.MaxWorkers-e.total)
		e.step(&fsm.Scale{Add: step, Event: model.ScaleEvent{
			Action: model.ScaleUp, Change: step,
			Text: fmt.Sprintf("Adding %s to %d: %s.", model.Plural(step, "worker"), e.Workers, because),
		}})
	}
}

func (e *evaluation) shrink() {
	p := e.policy
	cooled := e.reached(e.memory.needed.began().Add(p.Cooldown)) && e.reached(e.in.State.Scaling(e.engine.Name).GrewAt.Add(p.Cooldown))
	arriving := slices.ContainsFunc(e.machines, func(m *model.Machine) bool {
		return m.State == model.MachineRequested || m.State == model.MachineBooting || m.State == model.MachineReturning
	})
	if !cooled || arriving || !e.intervalPassed() {
		return
	}
	e.average(&e.memory.needed, p.Cooldown, p.MaxWorkers)
	needed := max(int(math.Ceil(e.MeanNeeded)), e.Needed)
	spare := max(e.recurring, e.usual-needed)
	gap := float64(needed + spare - e.Workers)
	because := fmt.Sprintf("%s (%.1f on average over %s), and scale_down_factor is %g", e.demand(), e.MeanNeeded, p.Cooldown, p.ScaleDownFactor)
	if spare > 0 {
		because += fmt.Sprintf(", with %d kept for short work that recurs", spare)
	}
	switch step := -Step(p, gap, e.Workers); {
	case gap >= 0:
	case e.Workers <= p.Floor():
		e.stay("minimum", fmt.Sprintf("%s, but the minimum is %d", e.demand(), p.Floor()))
	case step == 0:
		e.stay("small", fmt.Sprintf("%s, which makes a step smaller than scale_down_min_fraction, %g, or none", because, p.ScaleDownMinFraction))
	default:
		e.shrinkBy(min(step, e.Workers-p.Floor()), because, false)
	}
}

// shrinkBy drains up to n workers. Forced, it does so even if their executors have nowhere to go.
func (e *evaluation) shrinkBy(n int, because string, forced bool) {
	victims, kept := e.victims(n, forced)
	if len(victims) == 0 {
		e.stay("kept", fmt.Sprintf("%s, but none can go: %s", because, kept))
		return
	}
	ids, names := identify(victims)
	text := fmt.Sprintf("Removing %d of %s, holding %s: %s", len(victims), model.Plural(e.Workers, "worker"), holding(victims...), because)
	if len(victims) < n {
		text += fmt.Sprintf("; %d more cannot go: %s", n-len(victims), kept)
	}
	e.step(&fsm.Scale{Drain: ids, Event: model.ScaleEvent{Action: model.ScaleDown, Change: -len(victims), Workers: names, Text: text + "."}})
}

// step carries out a recommendation, or in a dry run only logs it.
func (e *evaluation) step(command *fsm.Scale) {
	if e.policy.DryRun {
		e.logOnce(fmt.Sprint(command.Event.Change), command.Event)
		return
	}
	command.Engine, command.Event.Inputs = e.engine.Name, new(e.ScaleInputs)
	e.memory.lastLogged = ""
	e.commit(command)
}

func (e *evaluation) stay(kind, because string) {
	e.logOnce(kind, model.ScaleEvent{Action: model.ScaleHold, Text: fmt.Sprintf("Staying at %s: %s.", model.Plural(e.Workers, "worker"), because)})
}

// logOnce logs a recommendation that changes nothing, unless it only repeats the last.
func (e *evaluation) logOnce(kind string, event model.ScaleEvent) {
	kind = fmt.Sprint(kind, " at ", e.Workers)
	if kind == e.memory.lastLogged || !e.reached(e.memory.loggedAt.Add(e.policy.Interval)) {
		return
	}
	e.memory.lastLogged, e.memory.loggedAt = kind, e.in.Now
	event.Inputs, event.DryRun = new(e.ScaleInputs), e.policy.DryRun
	e.log(event)
}

func identify(hosts []*host) (ids, names []string) {
	for _, h := range hosts {
		ids, names = append(ids, h.ID), append(names, h.Name)
	}
	return ids, names
}
