//go:build amd64 || arm64

package unfilter

import (
	"encoding/binary"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
)

//go:generate go run -C ../_gen ./unfilter -pkg unfilter -out ../unfilter/band_amd64.s -stubs ../unfilter/band_amd64.go

// A filter makes each pixel wait for the one to its left, so vectors run across a band of rows instead, with a 32-bit
// lane for each. Every row lags behind the one above it, whose pixels are then ready when it needs them.
//
// One formula serves all filters: Paeth's predictor of neighbours that are masked to zero where the row's filter does
// not use them, plus a masked average. The rows are copied into padded lines, shifted by their lag. Zeros unfilter to
// zeros, so the assembly has no edge cases, and it never touches the caller's memory.
const (
	bandRows  = 8
	laneBytes = 4
	lag       = 2 // pixels; the second one keeps the move between lanes off the critical path
)

// The vectors that control band.
const (
	spread   = iota // shuffles four pixels into lanes
	pack            // shuffles them back
	nextLane        // moves each lane to the row below
	ones
	usesLeft
	usesAbove
	usesCorner
	averages
	controlCount
)

// masksOf gives, for each filter, the masks from usesLeft on that are set.
var masksOf = [...][controlCount - usesLeft]int32{
	none: {}, sub: {-1, 0, 0, 0}, up: {0, -1, 0, 0}, average: {0, 0, 0, -1}, paeth: {-1, -1, -1, 0},
}

func (s *Scratch) rows(dst, src []byte, stride, pixel int) {
	if cpu.Active == cpu.Generic || pixel > laneBytes {
		s.rowsGeneric(dst, src, stride, pixel)
		return
	}
	var controls [controlCount][32]byte
	for i := range 32 {
		inHalf := i % 16
		controls[spread][i] = byte(inHalf/laneBytes*pixel + inHalf%laneBytes)
		controls[pack][i] = byte(inHalf/pixel*laneBytes + inHalf%pixel)
		controls[nextLane][i] = byte(i/laneBytes - 1)
		controls[ones][i] = 1
	}
	quads := (stride/pixel + (bandRows-1)*lag + 3) / 4
	// A line has room for its last 16-byte store, and an odd number of cache lines, so that lines share no cache set.
	line := (4*quads*pixel+16+63)&^63 | 64
	lines := s.zeroed((1 + 2*bandRows) * line)
	above, in, out := lines[:line], lines[line:][:bandRows*line], lines[(1+bandRows)*line:]
	for len(dst) > 0 {
		count := min(bandRows, len(dst)/stride)
		for r := range count {
			for m, mask := range masksOf[src[0]] {
				binary.LittleEndian.PutUint32(controls[usesLeft+m][r*laneBytes:], uint32(mask))
			}
			copy(in[r*(line+lag*pixel):], src[1:1+stride])
			src = src[1+stride:]
		}
		band(&out[0], &in[0], &above[0], line, pixel, quads, &controls)
		for r := range count {
			copy(dst[r*stride:][:stride], out[r*(line+lag*pixel):])
		}
		copy(above, dst[(count-1)*stride:][:stride])
		dst = dst[count*stride:]
	}
}
