package fsm

import "github.com/hashicorp/raft"

// ApplyBatch implements raft.BatchingFSM. It gives the state and the results that Apply
// would, entry by entry, but entries share a transaction and so most of its cost.
func (f *FSM) ApplyBatch(logs []*raft.Log) []any {
	results := make([]any, len(logs))
	for done := 0; done < len(logs); {
		clean := f.applyTogether(logs[done:], results[done:])
		if done+clean < len(logs) {
			// The refusal aborted the entries before it too, so apply those again. They give the same results.
			f.applyTogether(logs[done:done+clean], results[done:])
		}
		done += clean + 1
	}
	return results
}

// applyTogether applies entries in one transaction, and returns how many came before the first refusal. If there is
// a refusal, it commits nothing.
func (f *FSM) applyTogether(logs []*raft.Log, results []any) int {
	write := f.db.Write()
	defer write.Abort()
	for i, log := range logs {
		if log.Type != raft.LogCommand {
			continue
		}
		result := execute(write, entryOf(log))
		if results[i] = result; result.Err != nil {
			return i
		}
	}
	write.Commit()
	return len(logs)
}
