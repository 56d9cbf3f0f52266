package tfrecord

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// A record is its length (8 bytes), the length's checksum, the data and the data's checksum.
const (
	sumSize    = 4
	headerSize = 8 + sumSize
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = sample.Badf("the record's checksum is wrong")
	errEnough   = errors.New("no more records are needed")
)

// span is a range of a file or a record.
type span struct{ offset, length int64 }

func (s span) in(w *record.Window) []byte { return w.Peek(s.offset, int(s.length)) }

func checksum(data []byte) uint32 {
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), -15) + 0xa282ead8
}

// intact reports whether b ends in the checksum of what comes before.
func intact(b []byte) bool {
	n := len(b) - sumSize
	return n >= 0 && checksum(b[:n]) == binary.LittleEndian.Uint32(b[n:])
}

func isHeader(b []byte) bool { return len(b) >= headerSize && intact(b[:headerSize]) }

// eachRecord visits the data of each record, and reads only what visit asks for.
func eachRecord(w *record.Window, visit func(data span) error) error {
	for offset, n := int64(0), 0; ; n++ {
		header := w.Peek(offset, headerSize)
		switch {
		case len(header) == 0:
			return nil
		case !isHeader(header) && n == 0 && len(header) == headerSize:
			return errors.New("it is no TFRecord file, plain or gzipped; check the path and the source's type")
		case !isHeader(header):
			return fmt.Errorf("it is cut short or damaged at record %d; copy it again", n)
		}
		length := binary.LittleEndian.Uint64(header)
		if length > dataset.MaxRecord-sumSize {
			return fmt.Errorf("record %d has %d bytes, and the limit is %d; split it", n, length, dataset.MaxRecord)
		}
		data := span{offset + headerSize, int64(length)}
		w.Expect(data.offset, data.length+sumSize)
		if err := visit(data); err != nil {
			return err
		}
		if offset = data.offset + data.length + sumSize; len(w.Peek(offset-sumSize, sumSize)) < sumSize {
			return fmt.Errorf("it is cut short in record %d; copy it again", n)
		}
	}
}
