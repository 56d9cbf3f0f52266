package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sync"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// maxPageRows bounds a page's index, since a few bytes can claim any number of rows.
const maxPageRows = 1 << 24

// page is a run of a column's values. One often holds a whole row group's pictures, so a value is read without the
// rest: in place if the page is uncompressed or in Snappy's independent blocks, and otherwise from the stash.
type page struct {
	*chunk
	end   int64 // the chunk's row after its last
	count int

	offset       int64
	size, opened int // bytes as stored, and unpacked
	// front is the bytes of levels that a version 2 page keeps uncompressed. The repetition levels come first.
	front, repetitions       int
	inline                   bool // whether the levels are unpacked with the values, as in version 1
	compressed, isDictionary bool
	encoding                 format.Encoding
	sum                      uint32

	index lazy[pageIndex]
	again sync.Mutex // held while it is unpacked anew
}

// pageIndex says where each value lies among the unpacked bytes, or which of the dictionary's it is.
type pageIndex struct {
	values  []extent
	coded   bool
	stashed bool
	blocks  []uint32
	// repetitions has the level of each value, in a column of lists.
	repetitions []byte
}

type extent struct{ start, length uint32 }

const null = math.MaxUint32

var errDictionary = errors.New("its dictionary lacks a value")

func newPage(c *chunk, h *format.PageHeader, offset int64) (*page, error) {
	p := &page{
		chunk: c, offset: offset, size: int(h.CompressedPageSize), opened: int(h.UncompressedPageSize),
		compressed: c.codec != format.Uncompressed, sum: uint32(h.CRC),
	}
	switch v1, v2 := &h.DataPageHeader.V, &h.DataPageHeaderV2.V; h.Type {
	case format.DictionaryPage:
		p.count, p.encoding, p.isDictionary = int(h.DictionaryPageHeader.V.NumValues), format.Plain, true
	case format.DataPage:
		if p.count, p.encoding, p.inline = int(v1.NumValues), v1.Encoding, c.defined > 0; p.inline && v1.DefinitionLevelEncoding != format.RLE {
			return nil, unsupported(v1.DefinitionLevelEncoding)
		}
	case format.DataPageV2:
		p.count, p.encoding, p.repetitions = int(v2.NumValues), v2.Encoding, int(v2.RepetitionLevelsByteLength)
		p.front, p.compressed = p.repetitions+int(v2.DefinitionLevelsByteLength), p.compressed && (v2.IsCompressed.V || !v2.IsCompressed.Valid)
	default:
	}
	if p.count < 0 || p.repetitions < 0 || p.front < p.repetitions || p.front > min(p.size, p.opened) {
		return nil, damaged(errors.New("a page's sizes do not add up"))
	}
	if max(p.size, p.opened) > dataset.MaxRecord || p.count > maxPageRows {
		return nil, sample.Badf("its page has more than %d bytes or %d rows; write the file with smaller row groups", dataset.MaxRecord, maxPageRows)
	}
	return p, nil
}

func unsupported(e format.Encoding) error {
	return sample.Badf("unsupported Parquet encoding %s; write the file with PLAIN", e)
}

// value returns the page's k-th value in *buf.
func (r *reader) value(ctx context.Context, p *page, k int, dictionary *page, buf *[]byte) ([]byte, error) {
	index, err := p.index.get(func() (index pageIndex, err error) {
		err = r.load(ctx, p, func(built pageIndex, _ []byte) { index = built })
		return index, err
	})
	if err != nil {
		return nil, err
	}
	v := index.values[k]
	switch {
	case v.length == null:
		return nil, sample.Badf("its column is null in this row; embed the pictures, or map the column that holds their paths")
	case index.coded && (dictionary == nil || int(v.start) >= dictionary.count):
		return nil, damaged(errDictionary)
	case index.coded:
		return r.value(ctx, dictionary, int(v.start), nil, buf)
	case v.length == 0:
		return nil, nil
	case index.blocks != nil:
		return readBlocks(record.Ranges(ctx, r.Table, p.file), p, index.blocks, v, buf)
	case !index.stashed:
		return r.ReadRange(ctx, dataset.Location{File: p.file, Offset: p.offset + int64(p.front) + int64(v.start), Length: int64(v.length)}, buf)
	}
	*buf = slices.Grow((*buf)[:0], int(v.length))[:v.length]
	stashed := func() bool {
		n, ok := r.Stash.Load(r.id(p), *buf, int64(v.start))
		return ok && n == len(*buf)
	}
	if !stashed() {
		p.again.Lock()
		defer p.again.Unlock()
		if !stashed() {
			err = r.load(ctx, p, func(_ pageIndex, data []byte) { copy(*buf, data[v.start:]) })
		}
	}
	return *buf, err
}

func (r *reader) id(p *page) record.ID {
	path, info := r.File(p.file)
	return record.Identify(path, info, "page", p.offset)
}

// load reads and indexes a whole page, and stashes it if its values cannot be read in place.
func (r *reader) load(ctx context.Context, p *page, use func(pageIndex, []byte)) error {
	weight := int64(min(p.size+p.opened, unpacking))
	if err := r.memory.Acquire(ctx, weight); err != nil {
		return err
	}
	defer r.memory.Release(weight)
	stored, err := r.ReadRange(ctx, dataset.Location{File: p.file, Offset: p.offset, Length: int64(p.size)}, new([]byte))
	if err != nil {
		return err
	}
	index, data, err := p.parse(stored)
	if err != nil {
		return damaged(err)
	}
	if index.stashed {
		r.Stash.Save(ctx, r.id(p), data)
	}
	use(index, data)
	return nil
}

// parse returns a page's index, and the bytes that it refers to.
func (p *page) parse(stored []byte) (index pageIndex, data []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil { // The library's decoders panic on some damaged pages.
			err = fmt.Errorf("a page does not decode (%v)", cause)
		}
	}()
	if p.sum != 0 && crc32.ChecksumIEEE(stored) != p.sum {
		return index, nil, errors.New("a page's checksum is wrong")
	}
	repetitions, definitions, data := stored[:p.repetitions], stored[p.repetitions:p.front], stored[p.front:]
	if p.compressed {
		packed := data
		if data, err = decompress(p.codec, packed, p.opened-p.front); err != nil {
			return index, nil, err
		}
		if p.codec == format.Snappy {
			index.blocks = findBlocks(packed)
		}
		index.stashed = index.blocks == nil
	}
	start := 0
	inline := func() []byte {
		v, ok := prefixed(data, start)
		if !ok {
			return nil // levels finds too few.
		}
		start = int(v.start + v.length)
		return data[v.start:start]
	}
	if p.inline {
		if p.repeated > 0 {
			repetitions = inline()
		}
		definitions = inline()
	}
	if p.repeated > 0 && !p.isDictionary {
		if index.repetitions, err = levels(repetitions, p.repeated, p.count); err != nil {
			return index, nil, err
		}
	}
	if index.values, err = p.nulls(definitions); err != nil {
		return index, nil, err
	}
	data, err = p.place(&index, data, start)
	return index, data, err
}

// prefixed returns the bytes that follow their length.
func prefixed(data []byte, start int) (v extent, ok bool) {
	if len(data)-start < 4 {
		return v, false
	}
	v = extent{uint32(start + 4), binary.LittleEndian.Uint32(data[start:])}
	return v, int(v.length) <= len(data)-start-4
}

// nulls returns the page's values, with only the null ones filled in.
func (p *page) nulls(packed []byte) ([]extent, error) {
	values := make([]extent, p.count)
	if p.defined == 0 || !p.inline && p.front == 0 {
		return values, nil
	}
	definitions, err := levels(packed, p.defined, p.count)
	if err != nil {
		return nil, err
	}
	for k := range values {
		if int(definitions[k]) < p.defined {
			values[k].length = null
		}
	}
	return values, nil
}

// place fills in the values that are not null, which begin at data[start], and returns the bytes that they lie in.
func (p *page) place(index *pageIndex, data []byte, start int) (_ []byte, err error) {
	var next func(k int) (extent, bool)
	switch {
	case !slices.ContainsFunc(index.values, func(v extent) bool { return v.length != null }):
	case p.encoding == format.PlainDictionary || p.encoding == format.RLEDictionary: //nolint:staticcheck // Older files have it.
		var places []int32
		places, err = entries(data[start:], p.count)
		index.coded, index.stashed, index.blocks = true, false, nil
		next = func(k int) (extent, bool) {
			if k >= len(places) {
				return extent{}, false
			}
			return extent{start: uint32(places[k])}, true
		}
	case p.typ.Kind() != pq.ByteArray:
		data, _, err = p.decode(data[start:])
		width := widthOf(p.typ)
		next = func(k int) (extent, bool) {
			return extent{uint32(k * width), uint32(width)}, width > 0 && (k+1)*width <= len(data)
		}
	case p.encoding == format.Plain:
		next = func(int) (extent, bool) {
			v, ok := prefixed(data, start)
			start = int(v.start + v.length)
			return v, ok
		}
	default:
		joined, ends, fault := p.decode(data[start:])
		// With only their lengths coded, the values end the page as they are.
		if err, start = fault, len(data)-len(joined); start < 0 || !slices.Equal(data[start:], joined) {
			data, start, index.stashed, index.blocks = joined, 0, true, nil
		}
		next = func(k int) (extent, bool) {
			if k+1 >= len(ends) || ends[k] > ends[k+1] || int(ends[k+1]) > len(joined) {
				return extent{}, false
			}
			return extent{uint32(start) + ends[k], ends[k+1] - ends[k]}, true
		}
	}
	for row, k := 0, 0; row < len(index.values) && err == nil; row++ {
		if index.values[row].length != null {
			var ok bool
			if index.values[row], ok = next(k); !ok {
				err = io.ErrUnexpectedEOF
			}
			k++
		}
	}
	return data, err
}

// widthOf returns the bytes in a value that is no byte array.
func widthOf(t pq.Type) int {
	return map[pq.Kind]int{
		pq.Boolean: 1, pq.Int32: 4, pq.Float: 4, pq.Int64: 8, pq.Double: 8, pq.Int96: 12, pq.FixedLenByteArray: t.Length(),
	}[t.Kind()]
}
