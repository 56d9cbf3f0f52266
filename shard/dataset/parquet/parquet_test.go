package parquet

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

type row[Label any] struct {
	Image []byte    `parquet:"image,optional"`
	Mask  []byte    `parquet:"mask,dict"`
	Label Label     `parquet:"label"`
	Array []float32 `parquet:"array,list"`
}

func table[Label any](t testing.TB, label Label, options ...pq.WriterOption) []byte {
	var file bytes.Buffer
	dt.Must(t, pq.Write(&file, []row[Label]{{[]byte("A"), []byte("M"), label, []float32{1, 2}}, {nil, []byte("M"), label, []float32{3, 4}}}, options...))
	return file.Bytes()
}

func classes(names string) pq.WriterOption {
	return pq.KeyValueMetadata("huggingface", `{"info": {"features": {"label": {"names": [`+names+`]}}}}`)
}

func with(t *testing.T, files ...[]byte) *Config {
	root := t.TempDir()
	for k, content := range files {
		dt.Write(t, root, string(rune('a'+k))+".parquet", string(content))
	}
	return &Config{Path: root}
}

func TestUsualColumns(t *testing.T) {
	file := table(t, 1, classes(`"owl", "ant"`))
	l := dt.Open(t, with(t, file, file))
	dt.Equal(t, "classes", l.Classes(), []string{"owl", "ant"})
	dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{1, 1, 1, 1})
	dt.Equal(t, "arrays", dt.Numbers[float32](t, l, "array")[4:], []float32{1, 2, 3, 4})
	dt.Equal(t, "picture", dt.Contents(t, l, 2, "image"), []string{"A"})
	dt.Equal(t, "mask", dt.Contents(t, l, 3, "mask"), []string{"M"})
	_, err := dt.Read(t, l, 3, "image", 0)
	dt.Bad(t, err, "null")
}

func TestFilesThatDisagreeAreRefused(t *testing.T) {
	first := table(t, 1, classes(`"owl", "ant"`))
	dt.Refused(t, with(t, first, first[:len(first)-9]), "b.parquet", "cut short")
	dt.Refused(t, with(t, first, table(t, 1, classes(`"ant", "owl"`))), "b.parquet", "other classes")
	dt.Refused(t, with(t, first, table(t, "owl")), "b.parquet", "no class number")
}

func TestTooManyRowsAreRefusedByTheFooter(t *testing.T) {
	stored := table(t, 1, pq.MaxRowsPerRowGroup(1))
	file, err := open(bytes.NewReader(stored), int64(len(stored)))
	dt.Must(t, err)
	file.Metadata().RowGroups[1].NumRows = dataset.MaxSamples
	var rows record.Rows
	dt.Says(t, index(file, nil, nil, &rows), "more than 200000000 rows")
	dt.Equal(t, "rows listed", rows.Len(), 0)
}

// allocated returns the bytes that a call allocates.
func allocated(call func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFalseCountsCostNoMemory(t *testing.T) {
	const billions = "\xfe\xff\xff\xff\x07"
	pages := map[format.Encoding]string{
		format.RLEDictionary:        "\x01" + billions + "\x00",
		format.DeltaLengthByteArray: "\x80\x01\x04" + billions + "\x00",
		format.DeltaByteArray:       "\x80\x01\x04\x01\x00" + "\x80\x01\x04" + billions + "\x00",
	}
	spent := allocated(func() {
		dt.Refused(t, with(t, []byte("PAR1\x49\xfc"+billions+"\x07\x00\x00\x00PAR1")), "no Parquet file")
		for encoding, stored := range pages {
			_, _, err := (&page{chunk: &chunk{typ: pq.ByteArrayType}, count: 1, encoding: encoding}).parse([]byte(stored))
			dt.Says(t, err, "count")
		}
		for _, codec := range []format.CompressionCodec{format.Snappy, format.Zstd, format.Lz4Raw, format.Gzip, format.Brotli} {
			_, err := decompress(codec, []byte("\x28\xb5\x2f\xfd\xc0\x00\x00\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00"), 10)
			dt.Says(t, err)
		}
	})
	if spent > 64<<20 {
		t.Errorf("%d bytes were allocated", spent)
	}
}

func FuzzFile(f *testing.F) {
	f.Add(table(f, 1, classes(`"owl", "ant"`)))
	f.Add(table(f, "owl", pq.DataPageVersion(1), pq.Compression(&pq.Snappy)))
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, file []byte) {
		dt.Survives(t, root, file, func(path string) dataset.Config { return &Config{Path: path} })
	})
}

func FuzzPage(f *testing.F) {
	encodings := []format.Encoding{format.Plain, format.RLEDictionary, format.DeltaLengthByteArray, format.DeltaByteArray}
	all := append(encodings, format.DeltaBinaryPacked, format.ByteStreamSplit, format.RLE, format.BitPacked)
	types := []pq.Type{pq.ByteArrayType, pq.BooleanType, pq.Int32Type, pq.Int64Type, pq.DoubleType, pq.FixedLenByteArrayType(2)}
	for k, encoding := range encodings {
		values, err := pq.RLEDictionary.EncodeInt32(nil, []int32{0, 1})
		if encoding != format.RLEDictionary {
			values, err = pq.LookupEncoding(encoding).EncodeByteArray(nil, []byte("abcabd"), []uint32{0, 3, 6})
		}
		dt.Must(f, err)
		f.Add(values, uint8(k), uint8(2), false, false)
		f.Add(append([]byte("\x02\x00\x00\x00\x03\x05"), values...), uint8(k), uint8(3), true, true)
	}
	f.Fuzz(func(t *testing.T, stored []byte, encoding, count uint8, nullable, compressed bool) {
		p := &page{chunk: &chunk{codec: format.Snappy, typ: types[int(encoding)/8%len(types)]}, count: int(count), opened: len(stored), compressed: compressed, encoding: all[encoding%8]}
		if nullable {
			p.defined, p.inline = 1, true
		}
		if compressed {
			stored = snappy.Encode(nil, stored)
		}
		index, data, err := p.parse(stored)
		if err != nil {
			return
		}
		dt.Equal(t, "values", len(index.values), p.count)
		for _, v := range index.values {
			if !index.coded && v.length != null && int(v.start)+int(v.length) > len(data) {
				t.Fatalf("the value at %v lies beyond the page's %d bytes", v, len(data))
			}
		}
	})
}

// FuzzSnappy checks that any range, unpacked from its blocks alone, is what the library makes of the whole.
func FuzzSnappy(f *testing.F) {
	long := snappy.Encode(nil, []byte(strings.Repeat("a", blockSize)))[3:] // without its length
	f.Add(snappy.Encode(nil, []byte("abcabcabcabcabcabcabcabc")), uint32(2), uint32(9))
	f.Add(append(append([]byte("\x80\x80\x08"), long...), long...), uint32(blockSize-1), uint32(5))
	f.Fuzz(func(t *testing.T, packed []byte, start, length uint32) {
		if n, err := snappy.DecodedLen(packed); err != nil || n == 0 || n > 4*blockSize {
			return
		}
		whole, err := snappy.Decode(nil, packed)
		if err != nil {
			return
		}
		if starts := findBlocks(packed); starts != nil {
			v := extent{start: start % uint32(len(whole))}
			v.length = 1 + length%(uint32(len(whole))-v.start)
			got, err := readBlocks(bytes.NewReader(packed), &page{opened: len(whole)}, starts, v, new([]byte))
			dt.Must(t, err)
			dt.Equal(t, "the range", got, whole[v.start:][:v.length])
		}
	})
}
