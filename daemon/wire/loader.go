package wire

import "encoding/json"

// Load names a loader's data. Every request about a loader repeats it.
type Load struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	// File is a YAML or JSON spec file that the client has read. The keys of Spec override it.
	File *File           `json:"file,omitempty"`
	Spec json.RawMessage `json:"spec,omitempty"`
	// Dir is the worker's working folder, which relative paths start from.
	Dir string `json:"dir"`
	// UserHome is what ~ means to the worker.
	UserHome string `json:"user_home,omitempty"`
	// Listing is Info.Listing from the loader's first Describe. Without it the source is listed afresh.
	Listing string `json:"listing,omitempty"`
	// Node names another member that is to produce the batches.
	Node string `json:"node,omitempty"`
}

// MaxSpecBytes is the most that a spec file, or its overrides, may hold.
const MaxSpecBytes = 1 << 20

// File is a file's name, for messages, and its bytes.
type File struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// Position is a saved State or, without one, the start of Epoch.
type Position struct {
	Epoch int `json:"epoch"`
	// State is a JSON object. Clients read its "epoch" and treat the rest as opaque.
	State json.RawMessage `json:"state,omitempty"`
}

// Describe lists a source and checks a spec and a position against it.
type Describe struct {
	Load
	WorldSize int      `json:"world_size"`
	Position  Position `json:"position"`
}

// Info is what is known about a loader before its first batch.
type Info struct {
	Listing    string          `json:"listing"`
	NumSamples int             `json:"num_samples"`
	NumClasses int             `json:"num_classes"`
	BatchSize  int             `json:"batch_size"`
	Steps      int             `json:"steps"` // in a full epoch
	Fields     []Field         `json:"fields"`
	SlotBytes  int             `json:"slot_bytes"`
	State      json.RawMessage `json:"state"` // the requested position
	// ShortLast says that the last batch of a full epoch has fewer than BatchSize rows.
	ShortLast bool `json:"short_last"`
}

// TextType is the DType of a field that travels in Batch.Text and not in the slot.
const TextType = "text"

// Field places one array in a slot. Its rows lie one after another from Offset, which is a multiple of 64.
type Field struct {
	Name   string `json:"name"`
	DType  string `json:"dtype"` // numpy's name, "bfloat16" or TextType
	Shape  []int  `json:"shape"` // of one row
	Offset int    `json:"offset"`
}

// Names asks for a range of sample keys or class names. The reply may hold fewer, but at least one.
type Names struct {
	Load
	Of    string `json:"of"` // "keys" or "classes"
	Start int    `json:"start"`
	Count int    `json:"count"`
}

// NameList holds bytes, because file names need not be UTF-8.
type NameList struct {
	Names [][]byte `json:"names"`
}

// AutoRank asks the coordinator to number the worker.
const AutoRank = -1

// Seat is a loader's place in a job. Job is empty for a loader that meets nobody.
type Seat struct {
	Job       string `json:"job,omitempty"`
	Name      string `json:"name,omitempty"`
	Rank      int    `json:"rank"`
	WorldSize int    `json:"world_size"`
	// Worker is a random name that a loader keeps for life, so that asking again is not a second arrival.
	Worker string `json:"worker,omitempty"`
}

// Meet waits for the other ranks of a job and compares settings with them.
type Meet struct {
	Load
	Seat
	Position Position `json:"position"`
	// Inferred says that the job's name came from the launcher, so that missing ranks are only a warning.
	Inferred bool    `json:"inferred"`
	Timeout  float64 `json:"timeout"` // seconds
	// LocalSize is the number of the job's ranks on this host, if the launcher tells.
	LocalSize int `json:"local_size,omitempty"`
}

// Met ends a meeting.
type Met struct {
	Rank     int      `json:"rank"`
	Digest   string   `json:"digest"`
	Warnings []string `json:"warnings,omitempty"`
}

// Warm fills the cache with the shards of Ranks.
type Warm struct {
	Load
	Ranks     []int `json:"ranks"`
	WorldSize int   `json:"world_size"`
}

// Warmed counts the samples of those shards: all, those now in the cache, and unreadable ones.
type Warmed struct {
	Samples int `json:"samples"`
	Cached  int `json:"cached"`
	Bad     int `json:"bad"`
}
