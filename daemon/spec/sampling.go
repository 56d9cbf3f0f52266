package spec

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Sampling says how often each sample is drawn. Its parts multiply, with each other and with the weights of a mix.
type Sampling struct {
	Balance      switchOrName       `json:"balance" default:"false" help:"Give every class the same share of an epoch. A name picks a label field other than label."`
	ClassWeights map[string]float64 `json:"class_weights" min:"0" help:"A factor for the samples of a class, by its name or number. Classes left out have 1."`
	Weights      string             `json:"weights" help:"A field with one number for each sample, such as a column of a manifest."`
	EpochLength  *int               `json:"epoch_length" min:"1" max:"200000000" help:"Valid rows in an epoch, over all ranks, if not the number of samples."`
}

func (s *Sampling) byClass() bool { return s.Balance.on || len(s.ClassWeights) > 0 }

func (s *Sampling) idle() bool { return !s.byClass() && s.Weights == "" && s.EpochLength == nil }

// EpochLength returns shard.Config's EpochLength.
func (s *Spec) EpochLength() int {
	if s.Sampling == nil || s.Sampling.EpochLength == nil {
		return 0
	}
	return *s.Sampling.EpochLength
}

// Weights returns shard.Config's Weights for the spec's listing, after any subset: nil, unless the spec or a mix
// asks for weights. It reads only what the listing holds in memory. Every error is a *wire.Error.
func (s *Spec) Weights(listing *dataset.Listing) (func(i int) float64, error) {
	sampling := cmp.Or(s.Sampling, new(Sampling))
	if !sampling.byClass() && sampling.Weights == "" {
		if listing.Weighted() {
			return listing.Weight, nil
		}
		return nil, nil
	}
	weights := make([]float64, listing.Len())
	for i := range weights {
		weights[i] = 1
		if listing.Weighted() {
			weights[i] = listing.Weight(i)
		}
	}
	if sampling.Weights != "" {
		if err := weighByField(weights, listing, sampling.Weights); err != nil {
			return nil, err
		}
	}
	if sampling.byClass() {
		if err := sampling.weighByClass(weights, listing); err != nil {
			return nil, err
		}
	}
	return func(i int) float64 { return weights[i] }, nil
}

func weighByField(weights []float64, listing *dataset.Listing, field string) error {
	return eachNumber(listing, field, "sampling.weights", func(i int, w float64) error {
		if w < 0 || math.IsNaN(w) || math.IsInf(w, 0) {
			return wire.Errorf(wire.DataError, "%s has the %s %v; a weight must be finite and not negative",
				listing.AppendKey(nil, i), field, w)
		}
		weights[i] *= w
		return nil
	})
}

func (s *Sampling) weighByClass(weights []float64, listing *dataset.Listing) error {
	field := cmp.Or(s.Balance.name, "label")
	totals := map[float64]float64{}
	err := eachNumber(listing, field, "sampling by class", func(i int, class float64) error {
		if class != math.Trunc(class) {
			return wire.Errorf(wire.SpecError, "sampling by class needs whole numbers, but %s has the %s %v; name a field of kind label",
				listing.AppendKey(nil, i), field, class)
		}
		totals[class] += weights[i]
		return nil
	})
	if err != nil {
		return err
	}
	factors, err := s.classFactors(listing.Classes(), totals)
	if err != nil {
		return err
	}
	return eachNumber(listing, field, "sampling by class", func(i int, class float64) error {
		if factor, ok := factors[class]; ok {
			weights[i] *= factor
		}
		if s.Balance.on && totals[class] > 0 {
			weights[i] /= totals[class]
		}
		return nil
	})
}

// classFactors keys ClassWeights by class number. A name wins over a number, for folders that are named 1, 2, 10.
func (s *Sampling) classFactors(names []string, present map[float64]float64) (map[float64]float64, error) {
	numbers := make(map[string]int, len(names))
	for number, name := range names {
		numbers[name] = number
	}
	factors := map[float64]float64{}
	for _, key := range slices.Sorted(maps.Keys(s.ClassWeights)) {
		class, ok := numbers[key]
		if number, err := strconv.Atoi(key); !ok && err == nil {
			_, occurs := present[float64(number)]
			class, ok = number, occurs || number >= 0 && number < len(names)
		}
		if !ok {
			remedy := "use a label that occurs in the source"
			if len(names) > 0 {
				remedy = sample.Suggest(key, names)
			}
			return nil, wire.Errorf(wire.SpecError, "sampling.class_weights: the source has no class %s; %s", quote(key), remedy)
		}
		if _, twice := factors[float64(class)]; twice {
			return nil, wire.Errorf(wire.SpecError, "sampling.class_weights gives class %d twice, once as %s; keep one", class, quote(key))
		}
		factors[float64(class)] = s.ClassWeights[key]
	}
	return factors, nil
}

// eachNumber visits every sample's value of a listed field. user names the setting that asked, for messages.
func eachNumber(listing *dataset.Listing, name, user string, visit func(i int, x float64) error) error {
	var usable []string
	field := -1
	for k, f := range listing.Fields() {
		if f.Listed && (f.Kind == sample.Label || f.Kind == sample.Array) {
			usable = append(usable, f.Name)
			if f.Name == name {
				field = k
			}
		}
	}
	if field < 0 {
		remedy := "use class folders, or a manifest with a column for it"
		if usable != nil {
			remedy = sample.Suggest(name, usable)
		}
		return wire.Errorf(wire.SpecError, "%s needs a number for each sample that is known without reading files, "+
			"and the source has none named %s; %s", user, quote(name), remedy)
	}
	var buf []byte
	for i := range listing.Len() {
		data, err := listing.Read(context.Background(), i, field, 0, &buf)
		var x float64
		if err == nil {
			x, err = number(data.Tensor)
		}
		if err != nil {
			return wire.Errorf(wire.DataError, "%s cannot use the %s of %s: %v", user, name, listing.AppendKey(nil, i), err)
		}
		if err := visit(i, x); err != nil {
			return err
		}
	}
	return nil
}

func number(t sample.Tensor) (float64, error) {
	if len(t.Bytes) == t.Type.Size() {
		switch t.Type {
		case sample.Int64:
			return float64(int64(binary.LittleEndian.Uint64(t.Bytes))), nil
		case sample.Float64:
			return math.Float64frombits(binary.LittleEndian.Uint64(t.Bytes)), nil
		case sample.Float32:
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Bytes))), nil
		}
	}
	return 0, fmt.Errorf("it is %s of shape %s, not one int64, float32 or float64", t.Type, t.Shape)
}
