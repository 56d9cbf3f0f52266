package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// The library allocates whatever a count in the file claims, and Go cannot recover from running out of memory. So each
// count is checked here before the library sees it.

// maxFooter is far above the footer of a file with thousands of row groups.
const maxFooter = 256 << 20

var errCount = errors.New("a count in it is wrong")

// checkFooter passes over the footer without keeping any of it, which shows that each list has the items it claims.
func checkFooter(from io.ReaderAt, size int64) error {
	var tail [8]byte
	if _, err := from.ReadAt(tail[:], max(0, size-8)); err != nil {
		return err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) == "PARE":
		return errors.New("encryption is unsupported")
	case string(tail[4:]) != "PAR1" || length > min(size-8, maxFooter):
		return errors.New("it has no footer of at most 256 MiB")
	}
	footer := make([]byte, length)
	if _, err := from.ReadAt(footer, size-8-length); err != nil {
		return err
	}
	return thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(footer)).Decode(&struct {
		Version int32 `thrift:"1"`
	}{})
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

// decompress returns exactly size bytes. The library's codecs grow their output without end on damaged data.
func decompress(codec format.CompressionCodec, packed []byte, size int) (data []byte, err error) {
	data, n := make([]byte, size), 0
	switch codec {
	case format.Snappy:
		if n, err = snappy.DecodedLen(packed); err == nil && n == size {
			_, err = snappy.Decode(data, packed)
		}
	case format.Zstd:
		var decoder *zstd.Decoder
		if decoder, err = zstdDecoder(); err == nil {
			data, err = decoder.DecodeAll(packed, data[:0])
			n = len(data)
		}
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(packed, data)
	case format.Gzip:
		var stream io.Reader
		if stream, err = gzip.NewReader(bytes.NewReader(packed)); err == nil {
			n, err = readAll(stream, data)
		}
	case format.Brotli:
		n, err = readAll(brotli.NewReader(bytes.NewReader(packed)), data)
	default:
		return nil, sample.Badf("unsupported Parquet compression %s; write the file with snappy or zstd", codec)
	}
	if err == nil && n != size {
		err = errors.New("a page has the wrong length")
	}
	return data, err
}

// readAll fills dst, and reads on so that the stream's checksum is verified. It counts a byte that does not fit.
func readAll(stream io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(stream, dst)
	if err != nil {
		return n, err
	}
	more, err := io.ReadAll(io.LimitReader(stream, 1))
	return n + len(more), err
}

// checkRuns accepts run-length data that has not many more than count values. Writers pad the last run.
func checkRuns(data []byte, width, count int) error {
	for left := uint64(count) + 1<<16; len(data) > 0; {
		head, n := binary.Uvarint(data)
		values, size := min(head>>1, left+1), (width+7)/8
		if head&1 != 0 || values == 0 {
			values, size = 8*values, int(values)*width
		}
		if n <= 0 || values > left || size > len(data)-n {
			return errCount
		}
		left, data = left-values, data[n+size:]
	}
	return nil
}

// levels decodes count numbers from 0 to most.
func levels(data []byte, most, count int) ([]byte, error) {
	width := bits.Len(uint(most))
	if err := checkRuns(data, width, count); err != nil {
		return nil, err
	}
	all, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(nil, data)
	if err == nil && len(all) < count {
		err = io.ErrUnexpectedEOF
	}
	return all, err
}

// entries decodes places in the dictionary.
func entries(data []byte, count int) ([]int32, error) {
	if len(data) > 0 {
		if err := checkRuns(data[1:], int(data[0]), count); err != nil {
			return nil, err
		}
	}
	return pq.RLEDictionary.DecodeInt32(nil, data)
}

// skipDeltas returns what follows a list of at most count delta-coded numbers.
func skipDeltas(data []byte, count int) (rest []byte, err error) {
	take := func(n int) (part []byte) {
		if n < 0 || n > len(data) {
			n, err = len(data), errCount
		}
		part, data = data[:n], data[n:]
		return part
	}
	number := func() int {
		value, n := binary.Uvarint(data)
		if take(n); n == 0 {
			err = errCount
		}
		return int(min(value, 1<<31))
	}
	block, parts, total := number(), number(), number()
	if number(); parts == 0 || block < parts || total > count {
		return nil, errCount
	}
	for left := total - 1; left > 0 && err == nil; {
		number()
		for _, width := range take(parts) {
			if width > 64 && left > 0 {
				return nil, errCount
			} else if left > 0 {
				take(min(block/parts*int(width)/8, len(data))) // The last may lack its padding.
				left -= block / parts
			}
		}
	}
	return data, err
}

// checkDeltas accepts a page of at most count values that unpack to no more than a record's limit.
func checkDeltas(e format.Encoding, data []byte, count int) error {
	rest, err := skipDeltas(data, count)
	if err != nil || e != format.DeltaByteArray {
		return err
	}
	prefixes, err := pq.DeltaBinaryPacked.DecodeInt32(nil, data[:len(data)-len(rest)])
	shared := 0
	for _, length := range prefixes {
		shared += int(uint32(length))
	}
	if _, fault := skipDeltas(rest, count); err != nil || fault != nil || shared > dataset.MaxRecord {
		return errCount
	}
	return nil
}

// decode returns a page's values side by side. Those of a column with no fixed width come with their ends.
func (p *page) decode(data []byte) (joined []byte, ends []uint32, err error) {
	switch e := p.encoding; {
	case p.typ.Kind() == pq.Boolean && e == format.Plain:
		for k := range min(p.count, 8*len(data)) {
			joined = append(joined, data[k/8]>>(k%8)&1)
		}
		return joined, nil, nil
	case p.typ.Kind() == pq.Boolean && e == format.RLE:
		runs := data[min(4, len(data)):]
		if err = checkRuns(runs, 1, p.count); err == nil {
			joined, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(nil, runs)
		}
		return joined, nil, err
	case e == format.Plain:
		return data, nil, nil
	case e == format.DeltaBinaryPacked || e == format.DeltaLengthByteArray || e == format.DeltaByteArray:
		if err := checkDeltas(e, data, p.count); err != nil {
			return nil, nil, err
		}
	case e != format.ByteStreamSplit:
		return nil, nil, unsupported(e)
	}
	values, err := p.typ.Decode(p.typ.NewValues(nil, nil), data, pq.LookupEncoding(p.encoding))
	joined, ends = values.Data()
	return joined, ends, err
}
