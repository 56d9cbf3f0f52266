package ops

import (
	"encoding/binary"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// valueVersion is part of the cache's identity. Raise it when a value's format or a cached op's result changes.
const valueVersion = 1

// A plane's value is a header of little-endian uint32 words, and then its pixels or a JPEG of them.
// Padding is not stored: the header places the pixels on a canvas.
const (
	wordFormat = iota // bytes: the type, the channels, and 1 for a JPEG
	wordOriginalH
	wordOriginalW
	wordH
	wordW
	wordY
	wordX
	wordCanvasH
	wordCanvasW
	headerWords
)

const headerSize = 4 * headerWords

func word(value []byte, i int) int { return int(binary.LittleEndian.Uint32(value[4*i:])) }

func putWords(value []byte, words ...int) {
	for i, w := range words {
		binary.LittleEndian.PutUint32(value[4*i:], uint32(w))
	}
}

// Prepare runs the cached ops on one decoded frame of a field, and returns a new value for the cache and for Run.
func (plan *Plan) Prepare(s *Scratch, field int, plane sample.Plane) ([]byte, error) {
	p := s.begin(&plan.fields[field], plane)
	for _, stage := range plan.cached[field] {
		if stage.run(p); p.err != nil {
			return nil, stage.blame(p.err)
		}
	}
	if p.window.Keep.W == 0 {
		p.flush() // Only padding is left, and a plane cannot be empty.
	}
	placed := p.window
	kept := sample.Plane{H: placed.Keep.H, W: placed.Keep.W, C: plane.C, Type: plane.Type}
	p.window.X, p.window.Y, p.window.CanvasH, p.window.CanvasW = 0, 0, kept.H, kept.W

	var value []byte
	format := int(kept.Type) | kept.C<<8
	if p.jpeg != nil && p.window == kernel.Whole(p.plane.H, p.plane.W) {
		format |= 1 << 16
		value = make([]byte, headerSize+len(p.jpeg))
		copy(value[headerSize:], p.jpeg)
	} else {
		value = make([]byte, headerSize+kept.H*kept.Stride())
		p.draw(kernel.Target{Pix: value[headerSize:]})
	}
	putWords(value, format, plane.H, plane.W, kept.H, kept.W, placed.Y, placed.X, placed.CanvasH, placed.CanvasW)
	return value, p.err
}

// resume returns the picture where Prepare left it.
func (s *Scratch) resume(field *sample.Field, value []byte) *picture {
	p := s.begin(field, sample.Plane{
		H: word(value, wordH), W: word(value, wordW), C: int(value[1]), Type: sample.DType(value[0]), Pix: value[headerSize:],
	})
	if value[2] != 0 {
		p.jpeg, p.plane.Pix = p.plane.Pix, nil
	}
	w := &p.window
	w.Y, w.X, w.CanvasH, w.CanvasW = word(value, wordY), word(value, wordX), word(value, wordCanvasH), word(value, wordCanvasW)
	return p
}

func originalSize(value []byte) sample.Size {
	return sample.Size{H: word(value, wordOriginalH), W: word(value, wordOriginalW)}
}

// PrepareTensor returns a new value for an array or a label: words for the type, the rank and each axis, then the bytes.
func (*Plan) PrepareTensor(t sample.Tensor) []byte {
	words := append([]int{int(t.Type), len(t.Shape)}, t.Shape...)
	value := make([]byte, 4*len(words)+len(t.Bytes))
	putWords(value, words...)
	copy(value[4*len(words):], t.Bytes)
	return value
}

// readTensor is the inverse of PrepareTensor. The shape is appended to axes.
func readTensor(value []byte, axes sample.Shape) sample.Tensor {
	rank := word(value, 1)
	for i := range rank {
		axes = append(axes, word(value, 2+i))
	}
	return sample.Tensor{Type: sample.DType(word(value, 0)), Shape: axes, Bytes: value[4*(2+rank):]}
}

// PrepareText returns a new value for a text. It is never empty, so that it cannot pass for a miss.
func (plan *Plan) PrepareText(text []byte) []byte {
	return plan.PrepareTensor(sample.Tensor{Type: sample.Uint8, Shape: sample.Shape{len(text)}, Bytes: text})
}
