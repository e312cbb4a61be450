package protocol

import "encoding/binary"

const (
	// LatestSegment takes the place of a segment's number when the data is an encoded Latest.
	LatestSegment = -1
	// LatestBytes is the most output that a Latest holds.
	LatestBytes = 128 << 10
)

// Latest is the newest output of a stream whose log has reached its limit, and so has stopped growing.
type Latest struct {
	// End is how many bytes the task has written. Data is the last of them.
	End  int64
	Data []byte
}

// Encode returns bytes that sort after those of an earlier Latest of the stream.
func (l Latest) Encode() []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(l.End)), l.Data...)
}

// DecodeLatest returns the zero value for anything that Encode cannot have written.
func DecodeLatest(encoded []byte) Latest {
	var end int64
	n, err := binary.Decode(encoded, binary.BigEndian, &end)
	if err != nil || end < int64(len(encoded)-n) {
		return Latest{}
	}
	return Latest{End: end, Data: encoded[n:]}
}
