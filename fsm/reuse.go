package fsm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// In a pool with reuse, a run's task can become an idle slot again. The slot gets a new ID, and keeps the task's Nomad job.

// reuseLevel is the level of the first launchers that can serve more than one run.
const reuseLevel = 2

// maxRetirements bounds the list that a pool keeps.
const maxRetirements = 10

// SlotEnd is what a launcher says about its slot as its task ends.
type SlotEnd struct {
	// Nonce offers the slot for another run. The launcher will claim with this one from now on.
	Nonce string `json:"nonce,omitempty"`
	// Retired says why there is no such offer. Only the run's owner may see what follows a colon.
	Retired string `json:"retired,omitempty"`
	// Restarted says why the launcher gave this run a new JVM in place of the used one.
	Restarted string `json:"restarted,omitempty"`
}

// accessStamp hashes what a slot's earlier runs could reach: their owner's grants, and the settings and secrets of their
// group and engine.
func (s *State) accessStamp(owner, groupName string) string {
	user, group := orZero(s.User(owner)), orZero(s.Inherited(groupName))
	engine := orZero(s.Engine(group.Engine))
	parts := []any{s.UserIdentity(owner), user.Name, user.Admin, user.Grants, group.Parameters, group.StaticParameters, group.SecretVariables, engine.Parameters}
	for _, role := range user.Roles {
		parts = append(parts, role, orZero(s.Role(role)).Grants)
	}
	for _, file := range engine.ConfigFiles {
		parts = append(parts, file.Name, file.Digest)
	}
	hash := fnv.New64a()
	must(json.NewEncoder(hash).Encode(parts))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// MayReuse reports whether a run may have the JVM of a used slot, or of a task that is about to become one.
func (s *State) MayReuse(run *model.Run, slot *model.Task) bool {
	return run.Owner == slot.Use.Owner && run.Group == slot.Use.Group && run.Runtime == slot.Runtime &&
		run.NoReuse == "" && run.Cold[slot.Role] == "" && s.WhyRetire(slot) == ""
}

// WhyRetire says why a slot that has served a run must not serve another. It is empty if the slot may.
func (s *State) WhyRetire(slot *model.Task) string {
	switch pool := s.Pool(slot.Pool); {
	case !pool.Reuse:
		return "the pool no longer has reuse"
	case slot.Use.Access != s.accessStamp(slot.Use.Owner, slot.Use.Group):
		return "its owner's grants, or its group's parameters or secrets, changed"
	case slot.Stamp != s.Stamp(pool, slot.Use.Group):
		return "its job template changed"
	}
	return ""
}

// beginUse notes whom a task serves, if its JVM is one that other runs could have too.
func (tx *txn) beginUse(run *model.Run, slot, task *model.Task) {
	pool := tx.pool(run.Pool)
	if !pool.Reuse || run.Cold[task.Role] != "" || tx.Stamp(pool, run.Group) != tx.Stamp(pool, "") {
		return
	}
	if task.Use = slot.Use; slot.Used() {
		pool.Reused++
	} else {
		task.Use = model.SlotUse{Owner: run.Owner, Group: run.Group, Access: tx.accessStamp(run.Owner, run.Group)}
	}
	task.Runtime, task.Stamp = run.Runtime, tx.Stamp(pool, "")
	task.Reusable = run.NoReuse == "" && task.Use.Runs+1 < model.MaxSlotRuns && tx.worker(task.Worker).Level >= reuseLevel
	if task.Reusable && task.Job.ID == "" {
		// The job may outlast this run, so it is named after the slot.
		task.Job = model.Job{Namespace: tx.TaskTemplate(task).Namespace, ID: tx.Installation().JobPrefix() + slot.ID}
	}
}

// releaseTask stops a task whose work is done. Unlike stopTask, it leaves a reusable task the chance to become a slot.
func (tx *txn) releaseTask(task *model.Task, reason string) {
	switch {
	case task.Returning():
	case task.Reusable && task.State == model.TaskRunning:
		tx.moveTask(task, model.TaskStopping, func(t *model.Task) { t.Reason = reason })
	default:
		tx.stopTask(task, reason)
	}
}

// endUse turns a task that has just been removed into an idle slot, or records why not.
func (c *EndTask) endUse(tx *txn, run *model.Run, task *model.Task) {
	if task.Use.Owner == "" || task.Nonce == "" {
		return
	}
	use := task.Use
	if c.Slot.Restarted != "" && use.Runs > 0 {
		tx.retire(task, use.Runs, c.Slot.Restarted)
		tx.note(run, task.Name()+" had started cold after all: "+c.Slot.Restarted)
		run.Start, use.Runs = &model.Start{Reason: c.Slot.Restarted}, 0
	}
	use.Runs, use.LastRun = use.Runs+1, run.ID
	if reason := c.whyNotKept(tx, run, task); reason != "" {
		tx.retire(task, use.Runs, reason)
		tx.note(run, "the slot of "+task.Name()+" is retired: "+reason)
		return
	}
	tx.addSlot(&model.Task{
		Pool: task.Pool, Role: task.Role, CU: task.CU, Worker: task.Worker, State: model.TaskRunning,
		Job: task.Job, Alloc: task.Alloc, Nonce: c.Slot.Nonce,
		Slot: model.Slot{Runtime: task.Runtime, Stamp: task.Stamp, Warm: true, Use: use},
	})
}

func (c *EndTask) whyNotKept(tx *txn, run *model.Run, task *model.Task) string {
	pool := tx.pool(task.Pool)
	switch {
	case c.Outcome.Failed() || run.State.Terminal() && run.State != model.RunSucceeded:
		return "its run or task did not succeed"
	case run.NoReuse != "":
		return run.NoReuse
	case task.Use.Runs+1 >= model.MaxSlotRuns:
		return fmt.Sprintf("it has served %d runs, which is the limit", model.MaxSlotRuns)
	case tx.worker(task.Worker).Level < reuseLevel:
		return "its worker is of an older release"
	case !task.Reusable && task.Reason != "":
		return "it was stopped: " + task.Reason
	case !task.Reusable || c.Slot.Nonce == "" || run.State != model.RunSucceeded:
		return cmp.Or(c.Slot.Retired, "its launcher did not offer it")
	case !pool.State.Started() && pool.Tally.Queued == 0:
		return "the pool is " + string(pool.State)
	}
	return tx.WhyRetire(task)
}

// retireUsed records why the planner lets go of an idle slot that has served a run.
func (tx *txn) retireUsed(slot *model.Task) {
	if !slot.Used() || slot.State == model.TaskStopping {
		return
	}
	reason := "the pool needed its room, or no longer keeps such a slot"
	if !tx.now.Before(slot.Since.Add(model.UsedSlotTimeout)) {
		reason = fmt.Sprintf("its owner sent no run for %.0f minutes", model.UsedSlotTimeout.Minutes())
	}
	tx.retire(slot, slot.Use.Runs, cmp.Or(tx.WhyRetire(slot), reason))
}

// retire adds to the list that all users of the pool see. So it leaves out the details, which may come from a run's code.
func (tx *txn) retire(task *model.Task, runs int, reason string) {
	pool := tx.pool(task.Pool)
	reason, _, _ = strings.Cut(reason, ":")
	kept := pool.Retired[max(0, len(pool.Retired)-maxRetirements+1):]
	pool.Retired = slices.Concat(kept, []model.Retirement{{At: tx.now, Role: task.Role, Runs: runs, Reason: reason}})
}
