package unfilter

//go:noescape
func band(out, in, above *byte, line, pixel, quads int, controls *[8][32]byte)
