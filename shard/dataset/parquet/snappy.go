package parquet

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
)

// blockSize is how much Snappy's usual encoders compress at a time. The format does not promise it, so it is checked.
const blockSize = 1 << 16

// findBlocks returns where each block of valid Snappy data starts, and the last ends, or nil if one depends on another.
func findBlocks(packed []byte) (starts []uint32) {
	_, at := binary.Uvarint(packed)
	number := func(size int) (n int) {
		for k := range size {
			n |= int(packed[at+k]) << (8 * k)
		}
		at += size
		return n
	}
	for filled := 0; at < len(packed); filled %= blockSize {
		if filled == 0 {
			starts = append(starts, uint32(at))
		}
		tag := number(1)
		length, back := tag>>2+1, 0
		switch tag & 3 {
		case 0: // a literal
			if length > 60 {
				length = number(length-60) + 1
			}
			at += length
		case 1:
			length, back = tag>>2&7+4, tag>>5<<8|number(1)
		case 2:
			back = number(2)
		case 3:
			back = number(4)
		}
		if back > filled || back == 0 && tag&3 != 0 || filled+length > blockSize {
			return nil
		}
		filled += length
	}
	return append(starts, uint32(at))
}

// readBlocks unpacks only the blocks that a value lies in.
func readBlocks(from io.ReaderAt, p *page, starts []uint32, v extent, buf *[]byte) ([]byte, error) {
	first, end := int(v.start/blockSize), int((v.start+v.length-1)/blockSize)+1
	opened, size := min(end*blockSize, p.opened-p.front)-first*blockSize, int(starts[end]-starts[first])
	*buf = slices.Grow((*buf)[:0], opened+binary.MaxVarintLen32+size)[:opened]
	packed := binary.AppendUvarint((*buf)[opened:], uint64(opened))
	if _, err := from.ReadAt(packed[len(packed):][:size], p.offset+int64(p.front)+int64(starts[first])); err != nil {
		return nil, err
	}
	data, err := snappy.Decode((*buf)[:opened:opened], packed[:len(packed)+size])
	if err != nil {
		return nil, damaged(err)
	}
	return data[v.start%blockSize:][:v.length], nil
}
