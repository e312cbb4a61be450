package fsm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// A slot is a task that has a pool and no run. A run takes one over together
// with its Nomad job, whose launcher then claims the run's task like any other.

// WatchTask is Task, with a channel that is closed once the task changes or goes.
func (s *State) WatchTask(id string) (*model.Task, <-chan struct{}) {
	return tasks.Watch(s.txn, store.Text(id))
}

// TaskEngine is the engine of a task, which may be an idle slot.
func (s *State) TaskEngine(task *model.Task) *model.Engine {
	if task.Idle() {
		return s.Engine(s.Pool(task.Pool).Engine)
	}
	return s.Engine(s.Run(task.Run).Engine)
}

// TaskTemplate is the template of a task's Nomad job. The task may be an idle slot.
func (s *State) TaskTemplate(task *model.Task) model.Template {
	if task.Idle() {
		return s.template(s.TaskEngine(task), task.Pool, "")
	}
	run := s.Run(task.Run)
	return s.template(s.TaskEngine(task), task.Pool, run.Group).WithImage(run.Image)
}

// template merges the templates of a group, a pool and their engine. The first wins, and either name may be empty.
func (s *State) template(engine *model.Engine, pool, group string) model.Template {
	return orZero(s.Group(group)).Template.Over(orZero(s.Pool(pool)).Template.Over(engine.Template))
}

// Stamp hashes the settings from which a pool's task would get its Nomad job now: as an idle slot, or for a group. A
// slot can serve only a run with the same stamp. Constraints are left out, since they only choose the worker.
func (s *State) Stamp(pool *model.Pool, group string) string {
	engine := s.Engine(pool.Engine)
	template := s.template(engine, pool.Name, group)
	template.Constraints, template.AllowedImages = nil, nil
	hash := fnv.New64a()
	must(json.NewEncoder(hash).Encode([]any{engine.TaskDriver, template}))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// SlotPlacement is a new slot and the worker on which to book it.
type SlotPlacement struct {
	Role   model.Role `json:"role"`
	CU     int        `json:"cu"`
	Worker string     `json:"worker"`
}

// AdjustSlots books, warms and retires a pool's idle slots. What no longer fits is
// left out and named in Result.Refused.
type AdjustSlots struct {
	Pool string          `json:"pool"`
	Book []SlotPlacement `json:"book,omitempty"`
	// Warm names reserved slots, which are to rehearse Runtime.
	Warm    []string `json:"warm,omitempty"`
	Runtime string   `json:"runtime,omitempty"`
	Retire  []string `json:"retire,omitempty"`
}

func (c *AdjustSlots) apply(tx *txn) error {
	pool := tx.pool(c.Pool)
	if pool == nil {
		return missing(model.KindPool, c.Pool)
	}
	for _, id := range c.Retire {
		if slot := tx.Task(id); slot != nil && slot.Idle() && slot.Pool == pool.Name {
			tx.retireUsed(slot)
			tx.stopTask(slot, "the pool no longer needs this slot")
		}
	}
	booked := map[model.PoolShape]int{}
	for task := range tx.PoolTasks(pool.Name) {
		booked[pool.Shape(task.Role, task.CU)]++
	}
	for _, place := range c.Book {
		shape := pool.Shape(place.Role, place.CU)
		worker := tx.worker(place.Worker)
		if !pool.Reserves() || booked[shape] >= shape.Max || worker == nil || !worker.Hosts(pool) || worker.FreeCU() < place.CU ||
			tx.engineLedger(pool.Engine).BookedCU+place.CU > tx.Engine(pool.Engine).MaxCU {
			tx.result.Refused = append(tx.result.Refused, fmt.Sprintf("pool %s cannot book %d CU on worker %s", pool.Name, place.CU, place.Worker))
			continue
		}
		booked[shape]++
		tx.addSlot(&model.Task{Pool: pool.Name, Role: place.Role, CU: place.CU, Worker: place.Worker, State: model.TaskReserved})
	}
	for _, id := range c.Warm {
		slot := tx.Task(id)
		if slot == nil || !slot.Idle() || slot.Pool != pool.Name || slot.State != model.TaskReserved || !pool.State.Started() {
			tx.result.Refused = append(tx.result.Refused, fmt.Sprintf("pool %s cannot warm %s", pool.Name, id))
			continue
		}
		tx.moveTask(slot, model.TaskStarting, func(t *model.Task) { t.Runtime, t.Stamp = c.Runtime, tx.Stamp(pool, "") })
	}
	return nil
}

// addSlot gives a new slot its ID, and books it.
func (tx *txn) addSlot(slot *model.Task) {
	tx.editInstallation(func(i *model.Installation) {
		i.LastSlot++
		slot.ID, slot.Number = model.SlotID(i.LastSlot), i.LastSlot
	})
	tx.addTask(slot)
}

// WarmSlot records that a slot has rehearsed.
type WarmSlot struct {
	Task     string `json:"task"`
	MemoryMB int    `json:"memory_mb,omitempty"`
}

func (c *WarmSlot) apply(tx *txn) error {
	slot := tx.Task(c.Task)
	if slot == nil || !slot.Idle() || slot.State != model.TaskRunning {
		return Refuse(ErrGone, "%s is no longer an idle slot", c.Task)
	}
	tx.moveTask(slot, model.TaskRunning, func(t *model.Task) { t.Warm, t.MemoryMB = true, c.MemoryMB })
	pool := tx.pool(slot.Pool)
	pool.Failures, pool.Failure = 0, ""
	return nil
}

// endSlot releases an idle slot. Its end counts as a failure of the pool unless it was told to stop, was stopped
// from Nomad or was lost with its worker.
func (tx *txn) endSlot(slot *model.Task, outcome model.Outcome) {
	tx.removeTask(slot)
	if slot.State != model.TaskStopping && outcome.Kind != model.CauseLost && outcome.Kind != model.CauseStopped {
		pool := tx.pool(slot.Pool)
		pool.Failures++
		pool.Failure, pool.FailedAt = cmp.Or(outcome.Cause, "it ended by itself"), tx.now
	}
}

// countInPool adds a pool's task to the totals that only pools have, or with a sign of -1 takes it out. An idle slot
// counts in its engine and in no group.
func (tx *txn) countInPool(task *model.Task, sign int) {
	pool, cu := tx.pool(task.Pool), sign*task.CU
	engine := tx.engineLedger(pool.Engine)
	pool.Tally.BookedCU += cu
	engine.PooledCU += cu
	if task.Idle() {
		engine.BookedCU += cu
		return
	}
	pool.Tally.BusyCU += cu
	for _, ledger := range tx.groupLedgers(tx.run(task.Run)) {
		ledger.PooledCU += cu
	}
}

// takeSlots admits or grows a run in a pool. If the step starts a driver, the first slot is the driver's.
func (s *Step) takeSlots(tx *txn, run *model.Run) error {
	drivers := 0
	if s.Op == OpAdmit && run.Mode == model.ModeCluster {
		drivers = 1
	}
	slots, err := s.slots(tx, run, drivers)
	if err != nil {
		return err
	}
	if err := s.checkPoolStep(tx, run, len(slots)-drivers); err != nil {
		return err
	}
	if s.Op == OpAdmit {
		run.Start = nil
		tx.beginAttempt(run)
	}
	for _, slot := range slots {
		tx.takeSlot(run, slot)
	}
	if s.Op == OpAdmit {
		tx.pool(run.Pool).Starts.Add(run.Start)
	}
	return nil
}

func (s *Step) slots(tx *txn, run *model.Run, drivers int) ([]*model.Task, error) {
	pool := tx.pool(run.Pool)
	stamp := tx.Stamp(pool, run.Group)
	slots, seen := make([]*model.Task, len(s.Tasks)), map[string]bool{}
	for i, id := range s.Tasks {
		role, cu := model.RoleExecutor, run.ExecutorCU
		if i < drivers {
			role, cu = model.RoleDriver, run.DriverCU
		}
		slot := tx.Task(id)
		if slot == nil || seen[id] || !slot.Idle() || slot.Pool != run.Pool || slot.Role != role || slot.CU != cu ||
			slot.State == model.TaskStopping || (slot.State != model.TaskReserved && slot.Stamp != stamp) || (slot.Used() && !tx.MayReuse(run, slot)) {
			return nil, fmt.Errorf("%s is not a free slot for a %s of the run", id, role)
		}
		if worker := tx.worker(slot.Worker); !worker.Hosts(pool) || !worker.Suits(run) {
			return nil, fmt.Errorf("worker %s cannot take the run's tasks", slot.Worker)
		}
		slots[i], seen[id] = slot, true
	}
	return slots, nil
}

// checkPoolStep checks everything but the slots themselves, for a step that adds that many executors.
func (s *Step) checkPoolStep(tx *txn, run *model.Run, executors int) error {
	cu := executors * run.ExecutorCU
	switch {
	case s.Op == OpGrow && run.Executors+executors > run.MaxExecutors:
		return fmt.Errorf("the run may have %s at most", model.Plural(run.MaxExecutors, "executor"))
	case s.Op == OpGrow:
		return tx.checkGroupQuota(run, cu)
	case executors != run.MinExecutors:
		return errors.New("the step does not hold the run's minimum")
	}
	err := cmp.Or(tx.checkAdmissible(run), tx.checkGroupQuota(run, run.MinCU()))
	if err == nil && run.Mode == model.ModeJob {
		// This driver is in its user's own job, outside the pool.
		return tx.checkQuota(run, run.DriverCU)
	}
	return err
}

// takeSlot turns a slot into a task of a run.
func (tx *txn) takeSlot(run *model.Run, slot *model.Task) {
	tx.removeTask(slot)
	number := run.Attempt
	if slot.Role == model.RoleExecutor {
		run.LastExecutor++
		number = run.LastExecutor
	}
	task := &model.Task{
		ID: model.TaskID(run.ID, slot.Role, number), Run: run.ID, Role: slot.Role, Number: number, Pool: slot.Pool,
		Worker: slot.Worker, CU: slot.CU, State: model.TaskStarting, Job: slot.Job,
	}
	task.Cold = tx.whyCold(run, slot)
	task.Warm = task.Cold == ""
	tx.beginUse(run, slot, task)
	tx.addTask(task)
	start := model.Start{Warm: true, Reason: fmt.Sprintf("the %s took a warm slot of pool %s", slot.Role, run.Pool)}
	if !task.Warm {
		start = model.Start{Reason: task.Cold}
	} else if slot.Used() {
		start.Reason = fmt.Sprintf("the %s reused the slot of pool %s that %s left", slot.Role, run.Pool, slot.Use.LastRun)
	}
	// A start is warm only if all of the run's minimum is.
	if run.Start == nil || (run.Start.Warm && !task.Warm && run.ExecutorsStarted == 0 && run.Executors <= run.MinExecutors) {
		run.Start = &start
	}
	tx.note(run, task.Name()+" starts "+task.Temperature())
}

// whyCold says why the run cannot use the slot's rehearsed JVM. It is empty if the run can.
func (tx *txn) whyCold(run *model.Run, slot *model.Task) string {
	pool := tx.pool(run.Pool)
	switch {
	case run.Cold[slot.Role] != "":
		return run.Cold[slot.Role]
	case tx.Stamp(pool, run.Group) != tx.Stamp(pool, ""):
		return fmt.Sprintf("group %s has a job template of its own", run.Group)
	case slot.State == model.TaskReserved:
		return fmt.Sprintf("pool %s had no warm %s of %d CU left", pool.Name, slot.Role, slot.CU)
	case slot.Runtime != run.Runtime:
		return fmt.Sprintf("the run is on Spark %s, and the %s's slot on %s", run.Runtime, slot.Role, slot.Runtime)
	case !slot.Warm:
		return model.HalfWarm(slot.Role)
	}
	return ""
}
