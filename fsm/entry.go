package fsm

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Format is the version of the log's and the snapshots' layout.
const Format = 1

// Command is a change of state. The commands are pointers to this package's structs.
type Command interface {
	apply(tx *txn) error
}

// commands gives each command its number in the log. The log is permanent: a
// number is never changed or used again.
var commands = map[byte]reflect.Type{
	1:  reflect.TypeFor[Install](),
	2:  reflect.TypeFor[Configure](),
	3:  reflect.TypeFor[Delete](),
	4:  reflect.TypeFor[MoveGroup](),
	5:  reflect.TypeFor[SetWorkers](),
	6:  reflect.TypeFor[Submit](),
	7:  reflect.TypeFor[Plan](),
	8:  reflect.TypeFor[ClaimTask](),
	9:  reflect.TypeFor[SetDriver](),
	10: reflect.TypeFor[StopTasks](),
	11: reflect.TypeFor[EndTask](),
	12: reflect.TypeFor[EndRun](),
	13: reflect.TypeFor[Expire](),
	14: reflect.TypeFor[IssueToken](),
	15: reflect.TypeFor[RevokeToken](),
	16: reflect.TypeFor[RecordAudit](),
	17: reflect.TypeFor[NewEpoch](),
	18: reflect.TypeFor[ReleaseRun](),
	19: reflect.TypeFor[RaiseLevel](),
	44: reflect.TypeFor[RotateKey](),
	45: reflect.TypeFor[ResealRuns](),
	46: reflect.TypeFor[ExpectLog](),
	49: reflect.TypeFor[SignIn](),
	38: reflect.TypeFor[CheckBudgets](),
	28: reflect.TypeFor[SetSparkTasks](),
	50: reflect.TypeFor[MovePool](),
	51: reflect.TypeFor[AdjustSlots](),
	52: reflect.TypeFor[WarmSlot](),
	60: reflect.TypeFor[StartSQLServer](),
	61: reflect.TypeFor[ReadySQLServer](),
	62: reflect.TypeFor[StopSQLServer](),
	63: reflect.TypeFor[CountStatements](),
	64: reflect.TypeFor[OpenSession](),
	65: reflect.TypeFor[UpdateSession](),
	66: reflect.TypeFor[EndSessions](),
	67: reflect.TypeFor[SendStatement](),
	70: reflect.TypeFor[Scale](),
	71: reflect.TypeFor[MoveMachine](),
	72: reflect.TypeFor[SetPrimary](),
	73: reflect.TypeFor[DrainWorker](),
	74: reflect.TypeFor[Evacuate](),
}

// commandLevels gives the level of each command that the first release lacks.
var commandLevels = map[byte]int{19: 2, 28: 2, 38: 2, 44: 2, 45: 2, 46: 2, 49: 2}

var numbers = func() map[reflect.Type]byte {
	numbers := make(map[reflect.Type]byte, len(commands))
	for number, command := range commands {
		numbers[command] = number
	}
	return numbers
}()

// Entry is a command, together with what the leader fixed before logging it so that all servers apply it alike.
type Entry struct {
	// At is the leader's time, kept to the millisecond.
	At time.Time
	// Key, if set, makes a repeat of the entry change nothing and give the same ID.
	Key     string
	Command Command
	// Acts are added to the audit record if the command is carried out.
	Acts []model.Act
}

// An entry is the format, the command's number, the time in milliseconds and the
// length of the key; then the key, the command as JSON, and any acts as JSON.
const headerBytes = 1 + 1 + 8 + 2

const maxKeyBytes = 1024

// Encode returns the entry as the log holds it.
func (e Entry) Encode() ([]byte, error) {
	number, known := numbers[reflect.TypeOf(e.Command).Elem()]
	if !known {
		return nil, fmt.Errorf("%T has no number in the log", e.Command)
	}
	// JSON alters invalid UTF-8, so a server that loaded a snapshot would no longer know the key.
	if len(e.Key) > maxKeyBytes || !utf8.ValidString(e.Key) {
		return nil, Refuse(ErrInvalid, "an idempotency key is UTF-8 text of %d bytes at most", maxKeyBytes)
	}
	body, err := json.Marshal(e.Command)
	if err == nil && len(e.Acts) > 0 {
		var acts []byte
		acts, err = json.Marshal(e.Acts)
		body = append(body, acts...)
	}
	if err != nil {
		return nil, err
	}
	data := make([]byte, 0, headerBytes+len(e.Key)+len(body))
	data = append(data, Format, number)
	data = binary.BigEndian.AppendUint64(data, uint64(e.At.UnixMilli()))
	data = binary.BigEndian.AppendUint16(data, uint16(len(e.Key)))
	return append(append(data, e.Key...), body...), nil
}

var errShortEntry = errors.New("the entry is cut short")

// Decode reads an entry of the log.
func Decode(data []byte) (Entry, error) {
	if len(data) < headerBytes {
		return Entry{}, errShortEntry
	}
	kind, known := commands[data[1]]
	if data[0] != Format || !known {
		return Entry{}, fmt.Errorf("command %d of format %d was written by a newer Sparkyard; upgrade this server", data[1], data[0])
	}
	body := headerBytes + int(binary.BigEndian.Uint16(data[10:]))
	if len(data) < body {
		return Entry{}, errShortEntry
	}
	entry := Entry{
		At:      time.UnixMilli(int64(binary.BigEndian.Uint64(data[2:]))),
		Key:     string(data[headerBytes:body]),
		Command: reflect.New(kind).Interface().(Command),
	}
	in := json.NewDecoder(bytes.NewReader(data[body:]))
	// Ignoring a new field would make this server's state differ from that of newer ones.
	in.DisallowUnknownFields()
	err := in.Decode(entry.Command)
	if err == nil && in.More() {
		err = in.Decode(&entry.Acts)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("command %d is damaged, or from a newer Sparkyard: %w", data[1], err)
	}
	return entry, nil
}
