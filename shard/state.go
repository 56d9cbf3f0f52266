package shard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// stateVersion is the version of the JSON form. Users keep states in checkpoints, so every version must stay readable.
const stateVersion = 1

// The limits of a state.
const (
	MaxStretches  = 4096
	maxStateBytes = 1 << 20
)

// A stretch is some steps that were taken in one shape.
type stretch struct{ ranks, rows, steps int }

// State is a position in a run: an epoch, and the stretches done in it. It is the same on every rank.
type State struct {
	order *Order
	epoch int
	done  []stretch
}

// savedState is the JSON form of a State. The pointers tell a missing key from a zero.
type savedState struct {
	Version  int     `json:"version"`
	Epoch    *int    `json:"epoch"`
	Done     [][]int `json:"done"`
	Seed     *int64  `json:"seed"`
	Shuffle  string  `json:"shuffle"`
	Samples  int     `json:"samples"`
	Data     string  `json:"data"`
	Sampling string  `json:"sampling,omitempty"`
}

// Start returns the position at the start of an epoch, from 0 to MaxEpoch.
func (o *Order) Start(epoch int) State { return State{order: o, epoch: epoch} }

// Epoch returns the number of the state's epoch.
func (s State) Epoch() int { return s.epoch }

// AppendJSON appends the form that Load reads.
func (s State) AppendJSON(dst []byte) []byte {
	o := s.order
	saved := savedState{
		Version: stateVersion, Epoch: &s.epoch, Done: make([][]int, len(s.done)),
		Seed: &o.cfg.Seed, Shuffle: o.cfg.Shuffle.String(), Samples: o.n, Data: o.cfg.Data, Sampling: o.sampling(),
	}
	for i, done := range s.done {
		saved.Done[i] = []int{done.ranks, done.rows, done.steps}
	}
	text, _ := json.Marshal(saved) // Numbers and strings cannot fail.
	return append(dst, text...)
}

func (o *Order) sampling() string {
	if o.quotas == nil {
		return ""
	}
	return strconv.FormatUint(o.quotas.digest, 16)
}

// Load reads a state that was saved with any world size and batch size. An error says what the user has to change.
func (o *Order) Load(text []byte) (State, error) {
	saved, err := parseState(text)
	if err != nil {
		return State{}, err
	}
	if err := o.checkRun(saved); err != nil {
		return State{}, fmt.Errorf("%w, or start from an epoch with set_epoch instead of loading the state", err)
	}
	s := o.Start(*saved.Epoch)
	var current deal
	left := o.full.length
	for _, entry := range saved.Done {
		if len(entry) != 3 || entry[0] < 1 || entry[0] > MaxWorldSize || entry[1] < 1 || entry[1] > MaxBatchSize ||
			entry[2] < 0 || entry[2] > o.full.length {
			return State{}, damaged("%.60s in done is not a possible [world size, batch size, steps]", fmt.Sprint(entry))
		}
		next := stretch{entry[0], entry[1], entry[2]}
		if next.steps == 0 {
			continue
		}
		if last := len(s.done) - 1; last >= 0 && o.sameShape(s.done[last], next) {
			next.steps += s.done[last].steps
			s.done = s.done[:last]
		} else {
			current = o.deal(left, next.ranks, next.rows)
		}
		if next.steps >= current.steps(false) {
			return State{}, damaged("%v in done reaches the end of its epoch", entry)
		}
		left = current.length - current.taken(next.steps)
		s.done = append(s.done, next)
	}
	return s, nil
}

func (o *Order) sameShape(a, b stretch) bool {
	return o.deal(0, a.ranks, a.rows).sameAs(o.deal(0, b.ranks, b.rows))
}

func parseState(text []byte) (*savedState, error) {
	if len(text) > maxStateBytes {
		return nil, damaged("it has %d bytes, and the limit is %d", len(text), maxStateBytes)
	}
	// A later version may have any other keys, so its number is read first.
	var header struct{ Version int }
	if json.Unmarshal(text, &header) != nil || header.Version < 1 {
		return nil, damaged("it is not a mapping with a version")
	}
	if header.Version > stateVersion {
		return nil, fmt.Errorf("the state has version %d, and this release reads up to version %d; upgrade shardfeed",
			header.Version, stateVersion)
	}
	var saved savedState
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&saved)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, damaged("its %s cannot be the %.60s", mistyped.Field, mistyped.Value)
	}
	switch {
	case err != nil:
		return nil, damaged("%.80s", err)
	case saved.Epoch == nil || saved.Seed == nil || saved.Done == nil:
		return nil, damaged("it lacks one of epoch, seed and done")
	case *saved.Epoch < 0 || *saved.Epoch > MaxEpoch:
		return nil, damaged("its epoch, %d, is not from 0 to %d", *saved.Epoch, MaxEpoch)
	case len(saved.Done) > MaxStretches:
		return nil, fmt.Errorf("the state changed shape %d times in one epoch, and the limit is %d; go on with set_epoch(%d)",
			len(saved.Done), MaxStretches, *saved.Epoch+1)
	}
	return &saved, nil
}

// checkRun refuses a state whose stretches would mean other samples here.
func (o *Order) checkRun(saved *savedState) error {
	switch {
	case *saved.Seed != o.cfg.Seed:
		return fmt.Errorf("the state was saved with seed %d, and this loader has seed %d; use the same seed", *saved.Seed, o.cfg.Seed)
	case saved.Shuffle != o.cfg.Shuffle.String():
		return fmt.Errorf("the state was saved with shuffle %.20q, and this loader has shuffle %q; use the same shuffle",
			saved.Shuffle, o.cfg.Shuffle)
	case saved.Samples != o.n:
		return fmt.Errorf("the state was saved on other data: %d samples, where this loader has %d; use the same source and subset",
			saved.Samples, o.n)
	case saved.Data != o.cfg.Data:
		return errors.New("the state was saved on other data: as many samples, but with other names, sizes or labels; " +
			"use the same source and subset")
	case saved.Sampling != o.sampling():
		return errors.New("the state was saved with other weights or another epoch_length; use the same sampling")
	}
	return nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the state is damaged: %s; pass what state_dict() returned, unchanged", fmt.Sprintf(format, args...))
}
