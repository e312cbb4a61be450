package connect

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// ContentType is that of gRPC.
const ContentType = "application/grpc"

// PrefixBytes is the length of what precedes each message: a flag for compression, and a length.
const PrefixBytes = 5

// The trailers that end a call.
const (
	trailerStatus  = "Grpc-Status"
	trailerMessage = "Grpc-Message"
	trailerDetails = "Grpc-Status-Details-Bin"
)

// Frame returns a message with its prefix.
func Frame(m Message) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 1, PrefixBytes+len(m)), uint32(len(m))), m...)
}

// FrameBytes is the length of the frame that starts with a prefix.
func FrameBytes(prefix []byte) int { return PrefixBytes + int(binary.BigEndian.Uint32(prefix[1:])) }

// maxPreallocated bounds the memory that is allocated for a message before it has arrived.
const maxPreallocated = 32 << 20

// Reader reads the messages of a stream.
type Reader struct {
	From io.Reader
	// Limit, unless zero, bounds a message.
	Limit int
	// Admit, unless nil, may refuse a message by its length before it is read.
	Admit func(bytes int64) error
	frame bytes.Buffer
}

// Next returns a message that is valid until the next call, or io.EOF after the last.
func (r *Reader) Next() (Message, error) {
	var prefix [PrefixBytes]byte
	if _, err := io.ReadFull(r.From, prefix[:]); err != nil {
		return nil, err
	}
	length := FrameBytes(prefix[:]) - PrefixBytes
	switch {
	case prefix[0] != 0:
		return nil, &Status{Code: codes.Unimplemented, Message: "the gateway takes no compressed messages: turn gRPC's compression off"}
	case r.Limit > 0 && length > r.Limit:
		return nil, &Status{Code: codes.ResourceExhausted, Message: fmt.Sprintf("a message of %d bytes is over the limit of %d", length, r.Limit)}
	}
	room := min(length, maxPreallocated)
	if r.Admit != nil {
		if err := r.Admit(int64(length)); err != nil {
			return nil, err
		}
		room = length
	}
	r.frame.Reset()
	r.frame.Grow(PrefixBytes + room + bytes.MinRead)
	r.frame.Write(prefix[:])
	_, err := io.CopyN(&r.frame, r.From, int64(length))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return r.frame.Bytes()[PrefixBytes:], err
}

// Frame returns the last message with its prefix.
func (r *Reader) Frame() []byte { return r.frame.Bytes() }

// Status is how a call ended.
type Status struct {
	Code    codes.Code
	Message string
	// Class, if set, is sent as the class of a Spark error.
	Class string
}

func (s *Status) Error() string { return s.Message }

// Write ends a call whose headers have been written.
func (s *Status) Write(w http.ResponseWriter) {
	w.Header().Set(http.TrailerPrefix+trailerStatus, strconv.Itoa(int(s.Code)))
	w.Header().Set(http.TrailerPrefix+trailerMessage, url.PathEscape(s.Message))
	if s.Class == "" {
		return
	}
	detailed, err := status.New(s.Code, s.Message).WithDetails(&errdetails.ErrorInfo{
		Reason: "org.apache.spark.SparkException", Domain: "org.apache.spark",
		Metadata: map[string]string{"errorClass": s.Class, "classes": `["org.apache.spark.SparkException"]`},
	})
	if details, other := proto.Marshal(detailed.Proto()); err == nil && other == nil {
		w.Header().Set(http.TrailerPrefix+trailerDetails, base64.RawStdEncoding.EncodeToString(details))
	}
}

// EndedWell reports whether the headers of a response that is being written have the trailer of a success.
func EndedWell(header http.Header) bool { return header.Get(http.TrailerPrefix+trailerStatus) == "0" }

// readStatus returns nil for a call that succeeded.
func readStatus(trailer http.Header) error {
	code, err := strconv.ParseUint(trailer.Get(trailerStatus), 10, 32)
	if err != nil {
		return errors.New("the answer ended without a status")
	}
	if code == 0 {
		return nil
	}
	message := trailer.Get(trailerMessage)
	if decoded, err := url.PathUnescape(message); err == nil {
		message = decoded
	}
	return &Status{Code: codes.Code(code), Message: cmp.Or(strings.TrimSpace(message), unexplained)}
}

// unexplained stands in for an error that Spark sends without a message, as it does for a StackOverflowError.
const unexplained = "Spark failed and gave no message, as it does when a statement is nested too deeply for its stack; the cluster's log has the cause"
