package wire

import "encoding/json"

// The transports.
const (
	// Shm delivers in slots of a sealed memfd. The client connects to the Unix socket "shm.sock" in home, writes
	// Opened.Ticket and a newline, and receives one byte with the descriptor. Slot k starts at k * Opened.SlotStride.
	// Closing the socket, from either end, closes the stream.
	Shm = "shm"
	// Nats delivers a slot's bytes in chunks, in order, after their Batch message. A chunk's subject is the stream's
	// subject + "." + Batch.Seq + "." + its offset in the slot. The stream closes when nobody subscribes to it.
	Nats = "nats"
)

// ChunkBytes is the most that one chunk holds, and WindowBytes the most that a daemon sends beyond Credit.Received.
const (
	ChunkBytes  = 1 << 20
	WindowBytes = 8 << 20
)

// MaxPrefetch is the most that Open.Prefetch may be.
const MaxPrefetch = 1024

// Open starts an endless stream of batches at a position. The stream's subject is the request's reply subject.
type Open struct {
	Load
	Seat
	Position Position `json:"position"`
	// Digest is Met.Digest. The daemon refuses the stream if its own differs.
	Digest string `json:"digest,omitempty"`
	// BadSoFar is the last Batch.BadSoFar of this epoch, so that max_bad holds across streams.
	BadSoFar  int    `json:"bad_so_far,omitempty"`
	Transport string `json:"transport"`
	// Prefetch is the number of batches to work ahead. Zero lets the daemon choose from the size of a batch.
	Prefetch int `json:"prefetch,omitempty"`
}

// Opened is the first Reply on a stream.
type Opened struct {
	Control  string `json:"control"` // the subject for Credit
	Prefetch int    `json:"prefetch"`
	// State is the position of the first batch. Its epoch is the next one if the position had no steps left.
	State json.RawMessage `json:"state"`

	Ticket     string `json:"ticket,omitempty"`
	Slots      int    `json:"slots,omitempty"` // Prefetch and a few more, for the batches that the caller holds
	SlotStride int    `json:"slot_stride,omitempty"`
}

// Credit asks for batches. A stream starts with none.
type Credit struct {
	// Slots lends slots to the daemon, which fills them in this order (Shm).
	Slots []int `json:"slots,omitempty"`
	// Batches asks for that many more, and Received is the total of chunk bytes read so far (Nats).
	Batches  int   `json:"batches,omitempty"`
	Received int64 `json:"received,omitempty"`

	// Taken and Waited are totals for the stream: batches handed to the caller, and seconds that it waited for them.
	Taken  int64   `json:"taken,omitempty"`
	Waited float64 `json:"waited,omitempty"`

	Close bool `json:"close,omitempty"`
}

// Batch announces a ready batch.
type Batch struct {
	Seq   int64 `json:"seq"` // from 0 in each stream; after a gap, open a new one
	Slot  int   `json:"slot"`
	Rows  int   `json:"rows"`
	Epoch int   `json:"epoch"`
	Step  int   `json:"step"` // batches before this one in the epoch
	Last  bool  `json:"last,omitempty"`
	// State is the position after this batch.
	State    json.RawMessage     `json:"state"`
	Text     map[string][]string `json:"text,omitempty"`
	Bad      []BadSample         `json:"bad,omitempty"`
	BadSoFar int                 `json:"bad_so_far,omitempty"`
}

// BadSample names an unreadable sample.
type BadSample struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}
