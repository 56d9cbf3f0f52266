// Package sample is the vocabulary that sources, codecs and ops share: fields, planes, arrays and shapes.
package sample

// Kind says what a field means, and so how it is decoded and how ops treat it.
type Kind uint8

// The kinds of field.
const (
	Image  Kind = iota + 1 // (H,W,C) uint8
	Mask                   // (H,W) uint8, or int32 from 16-bit files
	Depth                  // (H,W) float32
	Matte                  // (H,W) float32 in [0,1]
	Label                  // one int64
	Array                  // as stored
	Text                   // UTF-8
	Boxes                  // (K,4) float32: x1 y1 x2 y2 in pixels of the upright original
	PerBox                 // (K): a companion of the boxes, dropped and padded with them
)

var kindNames = [...]string{"unknown", "image", "mask", "depth", "matte", "label", "array", "text", "boxes", "per_box"}

func (k Kind) String() string { return kindNames[k] }

// Spatial reports whether fields of this kind are planes, which geometric ops move.
func (k Kind) Spatial() bool { return k >= Image && k <= Matte }

// Field describes one named part of every sample of a source.
type Field struct {
	Name string
	Kind Kind
	// Time gives the field a time axis. Planes are then read frame by frame; an Array is read whole, time first.
	Time bool
	// Listed marks a field that the listing holds in memory. Reading it is free, so it is never cached.
	Listed bool

	// Colors maps a Mask's RGB labels to class numbers by position. Any other colour becomes Stray.
	Colors [][3]uint8
	Stray  uint8

	// Scale multiplies stored Depth values. Those in Invalid mean "no reading" and become 0.
	Scale   float64
	Invalid []float64

	// Type is the element type of a PerBox field, and Fill the value of its padding.
	Type DType
	Fill float64
	// Area marks the PerBox field that scales with the image.
	Area bool
}
