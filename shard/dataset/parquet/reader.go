package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sort"
	"sync"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/semaphore"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// unpacking bounds the bytes of the pages that are being indexed at once. A larger page is indexed alone.
const unpacking = 256 << 20

// reader finds a row's value by way of indexes that it builds when first needed: of a file's chunks, of a chunk's
// pages, and of a page's values. So a host looks only at the pages of its shard, and at each as a whole only once.
type reader struct {
	*record.Reader
	columns []string // by field
	files   sync.Map // file → *lazy[[][]*chunk], by field and row group
	memory  *semaphore.Weighted
}

// lazy is a value that is made once. A failure is kept only if trying again cannot cure it.
type lazy[T any] struct {
	sync.Mutex
	made  bool
	value T
	err   error
}

func (l *lazy[T]) get(build func() (T, error)) (T, error) {
	l.Lock()
	defer l.Unlock()
	if !l.made {
		l.value, l.err = build()
		l.made = l.err == nil || sample.IsBad(l.err)
	}
	return l.value, l.err
}

// chunk is one column of one row group.
type chunk struct {
	file           int
	end            int64 // the row after its last
	offset, length int64
	codec          format.CompressionCodec
	typ            pq.Type
	defined        int // the definition level of a value that is not null
	repeated       int // the depth of its lists
	pages          lazy[pages]
}

func newChunk(column *pq.Column, group *format.RowGroup, fileSize int64) *chunk {
	m := &group.Columns[column.Index()].MetaData
	start := m.DataPageOffset
	if m.DictionaryPageOffset > 0 {
		start = min(start, m.DictionaryPageOffset)
	}
	start = min(max(start, 0), fileSize)
	return &chunk{
		offset: start, length: min(max(m.TotalCompressedSize, 0), fileSize-start), codec: m.Codec,
		typ: column.Type(), defined: column.MaxDefinitionLevel(), repeated: column.MaxRepetitionLevel(),
	}
}

type pages struct {
	dictionary *page
	data       []*page
}

// NewReader implements dataset.ReaderConfig.
func (c *Config) NewReader(_ context.Context, t *dataset.Table) (dataset.Reader, error) {
	r := &reader{Reader: record.NewReader(t, c.Path), memory: semaphore.NewWeighted(unpacking)}
	return r, json.Unmarshal(t.Extra(), &r.columns)
}

// Read implements dataset.Reader.
func (r *reader) Read(ctx context.Context, i, field, frame int, buf *[]byte) (sample.Data, error) {
	at := r.Location(i, field, frame)
	if at.Length == dataset.Whole {
		return r.Reader.Read(ctx, i, field, frame, buf)
	}
	footer, _ := r.files.LoadOrStore(at.File, new(lazy[[][]*chunk]))
	columns, err := footer.(*lazy[[][]*chunk]).get(func() ([][]*chunk, error) { return r.chunks(ctx, at.File) })
	if err != nil {
		return sample.Data{}, err
	}
	chunks, row := columns[field], at.Offset
	k := sort.Search(len(chunks), func(k int) bool { return chunks[k].end > row })
	if k > 0 {
		row -= chunks[k-1].end
	}
	c := chunks[k]
	all, err := c.pages.get(func() (pages, error) { return c.readHeaders(record.Ranges(ctx, r.Table, c.file)) })
	if err != nil {
		return sample.Data{}, err
	}
	if k = sort.Search(len(all.data), func(k int) bool { return all.data[k].end > row }); k == len(all.data) {
		return sample.Data{}, damaged(errTooFewRows)
	}
	value, err := r.value(ctx, all.data[k], int(row-all.data[k].end)+all.data[k].count, all.dictionary, buf)
	return sample.Data{Encoded: value}, err
}

func (r *reader) chunks(ctx context.Context, file int) ([][]*chunk, error) {
	_, info := r.File(file)
	f, err := open(record.Ranges(ctx, r.Table, file), info.Size)
	if err != nil {
		return nil, err
	}
	found, columns := leaves(f.Root(), "", map[string]*pq.Column{}), make([][]*chunk, len(r.columns))
	for field, name := range r.columns {
		var end int64
		for _, group := range f.Metadata().RowGroups {
			c := newChunk(found[name], &group, info.Size)
			end += max(0, group.NumRows)
			c.file, c.end = file, end
			columns[field] = append(columns[field], c)
		}
	}
	return columns, nil
}

var errTooFewRows = errors.New("its pages have too few rows")

// damaged makes a fault in the file's content a bad sample, unless it is none or is one already.
func damaged(err error) error {
	if err == nil || sample.IsBad(err) {
		return err
	}
	return sample.Badf("its part of the Parquet file is damaged: %s", err.Error())
}

// readHeaders steps from page to page.
func (c *chunk) readHeaders(from io.ReaderAt) (all pages, err error) {
	var rows int64
	w := record.NewWindow(from, 0)
	for offset, end := c.offset, c.offset+c.length; offset < end; {
		var header format.PageHeader
		// A header is short, unless it quotes the least and greatest values.
		for _, size := range []int64{16 << 10, 2 * record.MaxValue} {
			r := new(thrift.CompactProtocol).NewReaderFromBytes(w.Peek(offset, int(min(size, end-offset))))
			if header = (format.PageHeader{}); w.Err() != nil {
				return all, w.Err()
			}
			if err = thrift.NewDecoder(r).Decode(&header); err == nil {
				offset += int64(r.BytesRead())
				break
			}
		}
		if err != nil {
			return all, damaged(err)
		}
		p, err := newPage(c, &header, offset)
		if offset += int64(header.CompressedPageSize); err != nil {
			return all, err
		} else if offset > end {
			return all, damaged(io.ErrUnexpectedEOF)
		}
		if p.isDictionary {
			all.dictionary = p
		} else if p.count > 0 {
			rows += int64(p.count)
			p.end, all.data = rows, append(all.data, p)
		}
	}
	return all, nil
}
