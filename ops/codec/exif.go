package codec

import (
	"bytes"
	"encoding/binary"
)

const (
	exifPrefix     = "Exif\x00\x00"
	tagOrientation = 0x112
)

// directory is the first table of tags in a TIFF structure, which is also what EXIF data is.
type directory struct {
	order         binary.ByteOrder
	file, entries []byte
}

const entryBytes = 12

// readDirectory returns as much of the table as b holds.
func readDirectory(b []byte) directory {
	d := directory{order: binary.LittleEndian, file: b}
	if at(b, 0, "MM") {
		d.order = binary.BigEndian
	} else if !at(b, 0, "II") {
		return d
	}
	if len(b) < 8 {
		return d
	}
	if start := int(d.order.Uint32(b[4:])) + 2; start <= len(b) {
		d.entries = b[start:min(len(b), start+entryBytes*int(d.order.Uint16(b[start-2:])))]
	}
	return d
}

// find returns the first of a tag's whole numbers and their count, or fallback and 0.
func (d directory) find(tag uint16, fallback int) (value, count int) {
	for e := d.entries; len(e) >= entryBytes; e = e[entryBytes:] {
		if d.order.Uint16(e) != tag {
			continue
		}
		var size int
		switch d.order.Uint16(e[2:]) {
		case 1, 6:
			size = 1
		case 3, 8:
			size = 2
		case 4, 9:
			size = 4
		}
		count, data := int(d.order.Uint32(e[4:])), e[8:entryBytes]
		if count*size > len(data) {
			data = d.file[min(len(d.file), int(d.order.Uint32(data))):]
		}
		switch {
		case count == 0 || size > len(data):
		case size == 1:
			return int(data[0]), count
		case size == 2:
			return int(d.order.Uint16(data)), count
		case size == 4:
			return int(d.order.Uint32(data)), count
		}
	}
	return fallback, 0
}

func (d directory) value(tag uint16, fallback int) int {
	value, _ := d.find(tag, fallback)
	return value
}

// orientation reads EXIF's tag or, where that is absent, XMP's copy of it, as Pillow does. Damaged metadata says nothing.
func orientation(exif, xmp []byte) int {
	for at(exif, 0, exifPrefix) {
		exif = exif[len(exifPrefix):]
	}
	if value, count := readDirectory(exif).find(tagOrientation, 1); count > 0 {
		return value
	}
	for _, key := range []string{`tiff:Orientation="`, `tiff:Orientation>`} {
		if _, rest, _ := bytes.Cut(xmp, []byte(key)); len(rest) > 0 {
			return int(rest[0]) - '0'
		}
	}
	return 1
}
