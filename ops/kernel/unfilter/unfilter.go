// Package unfilter undoes the row filters of PNG.
package unfilter

import "fmt"

// The filters, as the first byte of a row names them. Each predicts a byte from its neighbours in the pixels to the
// left, above, and above to the left.
const (
	none = iota
	sub
	up
	average
	paeth
)

// Scratch is the working memory of one goroutine. The zero value is ready to use.
type Scratch struct {
	lines []byte
}

// Rows fills dst, which has rows of stride bytes, from src, in which each row follows its filter's number.
// pixel is the bytes in a pixel, from 1 to 8, and divides stride.
func (s *Scratch) Rows(dst, src []byte, stride, pixel int) error {
	for i := 0; i < len(src); i += stride + 1 {
		if src[i] > paeth {
			return fmt.Errorf("row %d has the unknown filter %d", i/(stride+1), src[i])
		}
	}
	s.rows(dst, src, stride, pixel)
	return nil
}

// zeroed returns n bytes of the scratch, set to 0.
func (s *Scratch) zeroed(n int) []byte {
	if cap(s.lines) < n {
		s.lines = make([]byte, n)
	}
	clear(s.lines[:n])
	return s.lines[:n]
}

func (s *Scratch) rowsGeneric(dst, src []byte, stride, pixel int) {
	above := s.zeroed(stride)
	for ; len(dst) > 0; dst, src = dst[stride:], src[stride+1:] {
		row := dst[:stride]
		copy(row, src[1:])
		undo(src[0], row, above, pixel)
		above = row
	}
}

func undo(filter byte, row, above []byte, pixel int) {
	above = above[:len(row)]
	switch filter {
	case sub:
		for i := pixel; i < len(row); i++ {
			row[i] += row[i-pixel]
		}
	case up:
		for i, b := range above {
			row[i] += b
		}
	case average:
		for i, b := range above[:pixel] {
			row[i] += b / 2
		}
		for i := pixel; i < len(row); i++ {
			row[i] += byte((uint(row[i-pixel]) + uint(above[i])) / 2)
		}
	case paeth:
		for i, b := range above[:pixel] {
			row[i] += b
		}
		for i := pixel; i < len(row); i++ {
			row[i] += nearest(int(row[i-pixel]), int(above[i]), int(above[i-pixel]))
		}
	}
}

// nearest is Paeth's predictor: whichever neighbour is nearest to left + above - corner. In this form it compiles to
// conditional moves.
func nearest(left, above, corner int) byte {
	low, high, threshold := min(left, above), max(left, above), 3*corner-left-above
	choice := corner
	if high <= threshold {
		choice = low
	}
	if threshold <= low {
		choice = high
	}
	return byte(choice)
}
