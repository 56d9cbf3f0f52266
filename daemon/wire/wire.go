// Package wire defines what clients and daemons say to each other: JSON messages over NATS.
//
// A request goes to Address.Subject + "." + a verb. Its reply subject then receives Messages: a Beat about once a
// second while the daemon works, and last a Reply or an Error. A daemon keeps nothing that a client cannot say again.
package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Protocol changes when a client and a daemon of different versions could misunderstand each other.
const Protocol = 1

// Version is the release that this program belongs to.
const Version = "0.1.0"

// BeatInterval is the longest that a live daemon leaves a waiting client without a message.
const BeatInterval = time.Second

// The verbs, each with its request and reply.
const (
	VerbDescribe = "describe" // Describe, Info
	VerbNames    = "names"    // Names, NameList
	VerbMeet     = "meet"     // Meet, Met
	VerbOpen     = "open"     // Open, Opened; the reply subject then carries the stream
	VerbWarm     = "warm"     // Warm, Warmed
	VerbStatus   = "status"   // an empty object, status.Status
	VerbStop     = "stop"     // Stop, an empty object; the same in every protocol, so that an old daemon can be replaced

	VerbCaches      = "caches"       // an empty object, []cache.Info
	VerbRemoveCache = "remove-cache" // RemoveCache, an empty object
)

// Stop ends a daemon. Key is the content of the file "stop.key" in its home, which only its owner can read.
type Stop struct {
	Key string `json:"key"`
}

// RemoveCache deletes one database of the cache. Key is as in Stop.
type RemoveCache struct {
	ID  string `json:"id"`
	Key string `json:"key"`
}

// Address is the content of daemon.json in a ready daemon's home. The NATS token is in the file "token" beside it.
type Address struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	Name     string `json:"name"`
	PID      int    `json:"pid"`
	URL      string `json:"url"`     // nats://127.0.0.1:PORT
	Subject  string `json:"subject"` // the prefix of this daemon's verbs
	// OnDemand marks a daemon that a client started. It gives way to "shardfeed serve".
	OnDemand bool `json:"on_demand,omitempty"`
}

// Message is everything that a daemon sends, chunks apart. Exactly one member is set.
type Message struct {
	Beat  *Beat           `json:"beat,omitempty"`
	Reply json.RawMessage `json:"reply,omitempty"`
	Batch *Batch          `json:"batch,omitempty"`
	Error *Error          `json:"error,omitempty"`
}

// Beat tells slow from lost. A client's timeout starts again whenever Done grows.
type Beat struct {
	Doing string `json:"doing,omitempty"` // such as "listing /data/train"
	Done  int64  `json:"done"`
	Total int64  `json:"total,omitempty"`
}

// ErrorKind picks the exception that a client raises.
type ErrorKind string

// The kinds of error.
const (
	SpecError    ErrorKind = "spec"
	DataError    ErrorKind = "data"
	ClusterError ErrorKind = "cluster"
	DaemonError  ErrorKind = "daemon"
	// Gone is no failure: the daemon is stopping or has lost the stream, and the client asks again.
	Gone ErrorKind = "gone"
)

// Error ends a request or a stream.
type Error struct {
	Kind    ErrorKind `json:"kind"`
	Message string    `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{kind, fmt.Sprintf(format, args...)}
}

// AsError returns the Error that err wraps, or else err's text as a DaemonError.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{DaemonError, err.Error()}
}

// IsGone reports whether err says to ask again.
func IsGone(err error) bool { return err != nil && AsError(err).Kind == Gone }
