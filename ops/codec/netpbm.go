package codec

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/shardfeed/shardfeed/ops/sample"
)

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

func isNetpbm(b []byte) bool {
	return len(b) > 2 && b[0] == 'P' && b[1] >= '1' && b[1] <= '7' && isSpace(b[2])
}

// readNetpbm returns the header of a binary PGM or PPM, and its values as stored.
func readNetpbm(b []byte) (h Header, values []byte, err error) {
	h = Header{Format: Netpbm, Channels: 1, Bits: 8}
	if b[1] == '6' {
		h.Channels = 3
	} else if b[1] != '5' {
		return h, nil, unsupported(Netpbm, "type "+string(b[:2]))
	}
	var top int
	rest := b[2:]
	for _, number := range []*int{&h.Size.W, &h.Size.H, &top} {
		for inComment := false; len(rest) > 0 && (inComment || rest[0] == '#' || isSpace(rest[0])); rest = rest[1:] {
			inComment = (inComment || rest[0] == '#') && rest[0] != '\n' && rest[0] != '\r'
		}
		end := bytes.IndexAny(rest, " \t\n\v\f\r#")
		if end < 0 {
			return h, nil, truncated(Netpbm)
		}
		if *number, err = strconv.Atoi(string(rest[:end])); err != nil {
			return h, nil, corrupt(Netpbm, "its header has %.20q for a number", rest[:end])
		}
		rest = rest[end:]
	}
	if top == 65535 {
		h.Bits = 16
	} else if top != 255 {
		return h, nil, unsupported(Netpbm, fmt.Sprintf("a greatest value of %d", top))
	}
	if err = h.checkSize(len(b)); err != nil {
		return h, nil, err
	}
	if n := h.Size.H * h.Size.W * h.Channels * h.Bits / 8; n < len(rest) {
		return h, rest[1 : 1+n], nil
	}
	return h, nil, truncated(Netpbm)
}

func (d *Decoder) decodeNetpbm(b []byte) (raster, error) {
	h, values, err := readNetpbm(b)
	p := sample.Plane{H: h.Size.H, W: h.Size.W, C: h.Channels, Type: sample.Uint8, Pix: values}
	if err == nil && h.Bits == 16 {
		p = d.stored.plane(p.H, p.W, p.C, sample.Uint16)
		copy(p.Pix, values)
		swapPairs(p.Pix)
	}
	return raster{Plane: p}, err
}
