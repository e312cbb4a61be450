package plan

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// horizon says which room is meant: what can be booked now, or what will be free
// once the tasks that are leaving have gone.
type horizon int

const (
	now horizon = iota
	soon
)

// worker is a usable worker and the room left on it.
type worker struct {
	*model.Worker
	left     [2]size
	tier     int
	setAside *setAside
	// index breaks ties, so that every server chooses alike.
	index int
}

// Workers are filled in the order of their tier, which is a sum of these. So GPUs stay free for the tasks that need
// them, workers that a scale-down may remove fall empty, and empty ones stay so.
const (
	tierEmpty = 1 << iota
	tierSecondary
	tierGPU
	tiers
)

func tierOf(w *model.Worker) (tier int) {
	if w.BookedCU == 0 {
		tier += tierEmpty
	}
	if w.Secondary {
		tier += tierSecondary
	}
	if w.GPUs > 0 {
		tier += tierGPU
	}
	return tier
}

func (w *worker) room(h horizon) size {
	if h == soon {
		return w.left[soon]
	}
	return size{min(w.left[now].cu, w.left[soon].cu), min(w.left[now].gpus, w.left[soon].gpus)}
}

// whole is the worker's room if Sparkyard had nothing on it.
func (w *worker) whole() size { return size{w.CU - w.ForeignCU, w.GPUs} }

// placer keeps the free room on an engine's workers, and chooses workers for tasks.
type placer struct {
	// all includes those that take no new tasks, and usable does not. Both are sorted by ID.
	all    []*model.Worker
	usable []*worker
	// capacity is the CUs that are booked on the workers, plus those that are free on usable ones.
	capacity int
	// byFullness lists the usable workers for each horizon, by tier and then fullest first.
	byFullness [2][]*worker
}

func (c *cycle) workers() *placer {
	if c.placer != nil {
		return c.placer
	}
	p := &placer{all: c.workerRecords, usable: make([]*worker, 0, len(c.workerRecords))}
	records := make([]worker, len(p.all))
	for i, record := range p.all {
		if p.capacity += record.BookedCU; !record.Usable() {
			continue
		}
		p.capacity += record.FreeCU()
		w := &records[i]
		w.Worker, w.index, w.tier = record, i, tierOf(record)
		left := w.whole().minus(size{w.BookedCU, w.BookedGPUs})
		w.left = [2]size{left, left}
		p.usable = append(p.usable, w)
	}
	c.placer = p
	for _, task := range c.leavingTasks {
		if w := p.byID(task.Worker); w != nil {
			p.take(w, taskSize(task).times(-1), soon)
		}
	}
	return p
}

// byID finds a usable worker, or returns nil.
func (p *placer) byID(id string) *worker {
	if i, found := slices.BinarySearchFunc(p.usable, id, func(w *worker, id string) int { return cmp.Compare(w.ID, id) }); found {
		return p.usable[i]
	}
	return nil
}

// capacity is what the engine can hold outside pools, with the workers that it has.
func (c *cycle) capacity() int {
	return max(0, min(c.engine.MaxCU-c.totals.ReservedCU, c.workers().capacity-c.totals.PooledCU))
}

// sortKey is a worker's place in byFullness.
type sortKey struct{ tier, cu, index int }

func (w *worker) key(h horizon) sortKey { return sortKey{w.tier, w.room(h).cu, w.index} }

func (a sortKey) compare(b sortKey) int {
	return cmp.Or(a.tier-b.tier, a.cu-b.cu, a.index-b.index)
}

func (p *placer) sorted(h horizon) []*worker {
	if p.byFullness[h] == nil {
		p.byFullness[h] = slices.Clone(p.usable)
		slices.SortFunc(p.byFullness[h], func(a, b *worker) int { return a.key(h).compare(b.key(h)) })
	}
	return p.byFullness[h]
}

func search(sorted []*worker, h horizon, key sortKey) int {
	at, _ := slices.BinarySearchFunc(sorted, key, func(w *worker, key sortKey) int { return w.key(h).compare(key) })
	return at
}

// take uses up room on a worker from a horizon on, and keeps byFullness sorted.
func (p *placer) take(w *worker, amount size, from horizon) {
	var places [2]int
	for h, sorted := range p.byFullness {
		places[h] = search(sorted, horizon(h), w.key(horizon(h)))
	}
	for h := from; h <= soon; h++ {
		w.left[h] = w.left[h].minus(amount)
	}
	if from == now {
		w.tier &^= tierEmpty
	}
	for h, sorted := range p.byFullness {
		if sorted == nil {
			continue
		}
		old, key := places[h], w.key(horizon(h))
		if to := search(sorted[:old], horizon(h), key); to < old {
			copy(sorted[to+1:], sorted[to:old])
			sorted[to] = w
		} else {
			to = old + search(sorted[old+1:], horizon(h), key)
			copy(sorted[old:], sorted[old+1:to+1])
			sorted[to] = w
		}
	}
}

// withRoom yields the workers that have some CUs left, in the order in which to fill them.
func (p *placer) withRoom(h horizon, cu int) iter.Seq[*worker] {
	return func(yield func(*worker) bool) {
		sorted := p.sorted(h)
		for tier := range tiers {
			for _, w := range sorted[search(sorted, h, sortKey{tier: tier, cu: cu}):] {
				if w.tier != tier {
					break
				}
				if !yield(w) {
					return
				}
			}
		}
	}
}

// placement is the workers chosen for a shape's tasks.
type placement struct {
	driver    *worker
	executors []*worker
}

// place chooses workers for all of a shape's tasks, if it can, and books nothing. The driver, which is never moved,
// gets the first worker that fits unless that leaves too little for the executors.
func (p *placer) place(s shape, h horizon, accepts func(*worker) bool) (placement, bool) {
	pack := packing{shape: s}
	var first, cheapest *worker
	var firstCost int
	var hosts []*worker
	enough := func() bool { return pack.driverFits() && pack.slots-firstCost >= s.executors }
	for w := range p.withRoom(h, s.smallestCU()) {
		if enough() {
			break
		}
		if !accepts(w) {
			continue
		}
		if pack.add(w.room(h)) {
			if cheapest = w; first == nil {
				first, firstCost = w, pack.driverCost
			}
		}
		if w.room(h).holds(s.executor) {
			hosts = append(hosts, w)
		}
	}
	if !pack.fits() {
		return placement{}, false
	}
	found := placement{driver: cheapest}
	if enough() {
		found.driver = first
	}
	for _, w := range hosts {
		room := w.room(h)
		if w == found.driver {
			room = room.minus(s.driver)
		}
		for range min(room.slots(s.executor), s.executors-len(found.executors)) {
			found.executors = append(found.executors, w)
		}
	}
	return found, true
}

func (s placement) driverID() string {
	if s.driver == nil {
		return ""
	}
	return s.driver.ID
}

func (s placement) executorIDs() []string {
	var ids []string
	for _, w := range s.executors {
		ids = append(ids, w.ID)
	}
	return ids
}
