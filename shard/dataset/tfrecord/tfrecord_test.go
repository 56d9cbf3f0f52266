package tfrecord

import (
	"encoding/binary"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

func summed(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(data), checksum(data))
}

func header(length int) []byte { return summed(binary.LittleEndian.AppendUint64(nil, uint64(length))) }

func framed(examples ...[]byte) (file []byte) {
	for _, data := range examples {
		file = slices.Concat(file, header(len(data)), summed(data))
	}
	return file
}

func wrap(field protowire.Number, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(begin(nil, field, len(body)), body...)
}

// entry is a named feature with one item: a string, or packed numbers.
func entry(name string, kind protowire.Number, item string) []byte {
	return wrap(itemField, wrap(keyField, []byte(name)), wrap(valueField, wrap(kind, wrap(itemField, []byte(item)))))
}

func plain(picture string) []byte {
	return wrap(featuresField, entry("image", bytesField, picture), entry("label", intsField, "\x03"))
}

// exported is a record as export writes it.
func exported(t testing.TB, label func(*Example), classes ...string) []byte {
	var e Example
	dt.Must(t, e.Describe(About{Fields: []Described{{Name: "image", Kind: "image", Time: true}, {Name: "label", Kind: "label"}}, Classes: classes}))
	e.Tensor("image", sample.Tensor{Type: sample.Uint8, Shape: sample.Shape{2, 1, 1, 3}, Bytes: []byte("abcdef")})
	label(&e)
	return wrap(featuresField, e.entries)
}

func numbered(e *Example) { e.Tensor("label", sample.Tensor{Type: sample.Int8, Bytes: []byte{1}}) }

func with(t *testing.T, files ...[]byte) *Config {
	root := t.TempDir()
	for k, content := range files {
		dt.Write(t, root, string(rune('a'+k))+".tfrecord", string(content))
	}
	return &Config{Path: root}
}

func TestACutFileIsNeverTakenForAShortOne(t *testing.T) {
	whole := framed(plain("A"), plain("B"))
	for end := 1; end < len(whole); end++ {
		if end != len(whole)/2 {
			dt.Refused(t, with(t, whole, whole[:end]), "b.tfrecord", "cut short")
		}
	}
}

func TestAWrongChecksumSpoilsOnlyItsRecord(t *testing.T) {
	file := framed(plain("A"), plain("B"))
	file[slices.Index(file, 'A')] = 'a'
	l := dt.Open(t, with(t, file))
	_, err := dt.Read(t, l, 0, "image", 0)
	dt.Bad(t, err, "checksum")
	dt.Equal(t, "the next", dt.Contents(t, l, 1, "image"), []string{"B"})
}

func TestARecordOverTheLimitIsRefusedByItsHeader(t *testing.T) {
	dt.Refused(t, with(t, header(dataset.MaxRecord)), "record 0", "the limit is 1073741824")
}

func TestANameAmongNumberedLabelsIsABadSample(t *testing.T) {
	named := func(e *Example) { e.Strings("label", nil, []byte("owl")) }
	l := dt.Open(t, with(t, framed(exported(t, numbered, "ant", "owl"), exported(t, named, "ant", "owl"))))
	_, err := dt.Read(t, l, 1, "label", 0)
	dt.Bad(t, err, "no class number")
}

func TestExportsWithOtherClassesDoNotMix(t *testing.T) {
	first := framed(exported(t, numbered, "ant", "owl"))
	dt.Equal(t, "samples", dt.Open(t, with(t, first, first)).Len(), 2)
	dt.Refused(t, with(t, first, framed(exported(t, numbered, "bee", "cat"))), "b.tfrecord", "other classes")
}

func FuzzFrame(f *testing.F) {
	f.Add(framed(plain("A"), nil, plain("B")))
	f.Fuzz(func(t *testing.T, file []byte) {
		var end int64
		err := eachRecord(record.Over(file), func(data span) error {
			if data.offset != end+headerSize {
				t.Fatalf("a record begins at %d, after one that ends at %d", data.offset, end)
			}
			end = data.offset + data.length + sumSize
			return nil
		})
		if err == nil && end != int64(len(file)) {
			t.Fatalf("the records end at %d of %d bytes", end, len(file))
		}
	})
}

func FuzzExample(f *testing.F) {
	objects := entry("image/encoded", bytesField, "A")
	for k, name := range objectFeatures {
		switch {
		case k == classNames:
			objects = append(objects, entry(name, bytesField, "owl")...)
		case k <= ymax || k == areas:
			objects = append(objects, entry(name, floatsField, "\x00\x00\x00\x3f")...)
		default:
			objects = append(objects, entry(name, intsField, "\x02")...)
		}
	}
	list := func(name string, kind protowire.Number) []byte {
		step := wrap(itemField, wrap(kind, wrap(itemField, []byte("AB"))))
		return wrap(itemField, wrap(keyField, []byte(name)), wrap(valueField, step, step))
	}
	clip := wrap(listsField, list("image", bytesField), list("array", intsField))
	for _, seed := range [][]byte{plain("A"), exported(f, numbered, "ant", "owl"), wrap(featuresField, objects), clip} {
		f.Add(seed, seed)
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, first, second []byte) {
		dt.Survives(t, root, framed(first, second), func(path string) dataset.Config { return &Config{Path: path} })
	})
}

func FuzzTensor(f *testing.F) {
	f.Add([]byte("\x08\x04\x12\x08\x12\x02\x08\x02\x12\x02\x08\x01\x22\x02ab"))
	f.Add([]byte("\x08\x07\x12\x00\x42\x02ab"))
	f.Fuzz(func(t *testing.T, stored []byte) {
		data, err := single(record.Over(stored), span{0, int64(len(stored))})
		if asText(data); err != nil || data.Tensor.Type == 0 {
			return
		}
		dt.Equal(t, "bytes", len(data.Tensor.Bytes), data.Tensor.Shape.Elements()*data.Tensor.Type.Size())
		var e Example
		e.Tensor("x", data.Tensor)
		written := wrap(featuresField, e.entries)
		w := record.Over(written)
		dt.Must(t, eachFeature(w, span{0, int64(len(written))}, func(_ []byte, f feature) {
			again, err := new(values).data(w, f)
			dt.Must(t, err)
			dt.Equal(t, "the tensor written again", again, data)
		}))
	})
}
