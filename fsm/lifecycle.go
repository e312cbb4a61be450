package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// moves lists the states that a run may go to. It returns to the queue only for
// a further attempt.
var moves = map[model.RunState][]model.RunState{
	"":                    {model.RunQueued},
	model.RunQueued:       {model.RunInitializing, model.RunFailed, model.RunCancelled},
	model.RunInitializing: {model.RunRunning, model.RunQueued, model.RunSucceeded, model.RunFailed, model.RunCancelled},
	model.RunRunning:      {model.RunQueued, model.RunSucceeded, model.RunFailed, model.RunCancelled},
}

// moveRun puts a run in a new state and keeps the ledgers in step.
func (tx *txn) moveRun(run *model.Run, state model.RunState) {
	if !slices.Contains(moves[run.State], state) {
		panic(fmt.Sprintf("%s cannot go from %s to %s", run.ID, run.State, state))
	}
	tx.tally(run, -1)
	run.State, run.ParkedAt, run.Promised = state, time.Time{}, false
	if !state.Active() {
		run.MinExecutors, run.WaivedExecutors = run.MinExecutors+run.WaivedExecutors, 0
	}
	tx.tally(run, 1)
	for _, ledger := range tx.ledgers(run) {
		ledger.ActiveAt = tx.now
		switch state {
		case model.RunInitializing:
			ledger.QueueTime.Observe(tx.now.Sub(run.QueuedAt))
		case model.RunRunning:
			ledger.InitTime.Observe(tx.now.Sub(run.AdmittedAt))
		default:
		}
	}
	switch state {
	case model.RunQueued:
		run.QueuedAt = tx.now
		if run.FirstAdmittedAt.IsZero() && tx.tracksRestarts() {
			run.FirstAdmittedAt = run.AdmittedAt
		}
	case model.RunInitializing:
		run.AdmittedAt = tx.now
	case model.RunRunning:
		run.RunningAt = tx.now
	default:
		run.EndedAt = tx.now
	}
}

// tally adds a run in its present state to the ledgers, or with a sign of -1 takes it out.
func (tx *txn) tally(run *model.Run, sign int) {
	if run.State.Active() {
		tx.commit(run, sign*run.FirmCU())
	}
	if run.Pool != "" {
		tx.tallyPool(run, sign)
	}
	for _, ledger := range tx.ledgers(run) {
		ledger.Runs.Add(run.State, sign)
		if inQueue(run) && run.Pool == "" {
			ledger.Enqueue(run, sign)
		} else if run.State.Active() {
			ledger.FirmCU += sign * run.FirmCU()
		}
	}
}

// finish ends a run that is not over yet.
func (tx *txn) finish(run *model.Run, state model.RunState, outcome model.Outcome) {
	tx.setHeld(run, false)
	tx.moveRun(run, state)
	run.Cause, run.CauseKind, run.ExitCode = outcome.Cause, outcome.Kind, outcome.ExitCode
	run.Driver.URL, run.Driver.UI = "", ""
	if state == model.RunFailed {
		for _, ledger := range tx.groupLedgers(run) {
			ledger.CountFailure(outcome.Kind)
		}
	}
	text := string(state)
	if outcome.Cause != "" {
		text += ": " + outcome.Cause
	}
	tx.note(run, text)
	tx.stopAll(run, text)
}

func (tx *txn) stopAll(run *model.Run, reason string) {
	for _, task := range slices.Collect(tx.RunTasks(run.ID)) {
		if run.State == model.RunSucceeded && task.Role == model.RoleExecutor {
			tx.releaseTask(task, reason)
		} else {
			tx.stopTask(task, reason)
		}
	}
}

// A timeline keeps its first entries and its latest ones.
const (
	firstEvents = 8
	maxEvents   = 32
)

// note adds a line to the run's timeline.
func (tx *txn) note(run *model.Run, text string) {
	first, rest := run.Events, []model.Event(nil)
	if len(first) >= maxEvents {
		first, rest = run.Events[:firstEvents], run.Events[firstEvents+1:]
	}
	run.Events = slices.Concat(first, rest, []model.Event{{At: tx.now, Text: text}})
}
