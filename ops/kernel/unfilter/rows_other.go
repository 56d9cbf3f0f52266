//go:build !amd64 && !arm64

package unfilter

func (s *Scratch) rows(dst, src []byte, stride, pixel int) { s.rowsGeneric(dst, src, stride, pixel) }
