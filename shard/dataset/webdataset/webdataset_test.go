package webdataset

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// pack makes a tar of members written as "name=content", or as "name=>target" for a hard link.
func pack(t testing.TB, members ...string) string {
	var file bytes.Buffer
	archive := tar.NewWriter(&file)
	for _, m := range members {
		name, content, _ := strings.Cut(m, "=")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		if target, isLink := strings.CutPrefix(content, ">"); isLink {
			header, content = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: target}, ""
		}
		dt.Must(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(content))
		dt.Must(t, err)
	}
	dt.Must(t, archive.Close())
	return file.String()
}

func gzipped(t testing.TB, content string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := w.Write([]byte(content))
	dt.Must(t, errors.Join(err, w.Close()))
	return file.String()
}

func with(t *testing.T, content string, fields dataset.Mapping) *Config {
	root := t.TempDir()
	dt.Write(t, root, "a.tar", content)
	return &Config{Path: root, Fields: fields}
}

func TestMembersAreGroupedWhereverTheyLie(t *testing.T) {
	joined := pack(t, "README.txt=x", "./v1.0/b.JPG=B", "v1.0/._b.jpg=x", "a.png=A", "c.png=>a.png") + pack(t, "a.cls=3\n", "v1.0/b.cls=5", "c.cls=>a.cls")
	for _, content := range []string{joined, gzipped(t, joined)} {
		l := dt.Open(t, with(t, content, nil))
		dt.Equal(t, "keys", dt.Keys(l), []string{"a.tar/v1.0/b", "a.tar/a", "a.tar/c"})
		dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{5, 3, 3})
		for i, want := range []string{"B", "A", "A"} {
			dt.Equal(t, "picture", dt.Contents(t, l, i, "image"), []string{want})
		}
	}
}

var (
	clip       = []string{"a.10.png=ten", "a.2.png=two", `a.json={"n": 4, "at": [1, 2]}`, "a.txt=note", "b.2.png=>a.2.png"}
	clipFields = dataset.Mapping{"image": {From: "{t}.png"}, "label": {From: "json/n"}, "array": {From: "json/at"}, "text": {From: "txt"}}
)

func TestFramesAndJSON(t *testing.T) {
	l := dt.Open(t, with(t, pack(t, clip[:4]...), clipFields))
	dt.Equal(t, "frames", dt.Contents(t, l, 0, "image"), []string{"two", "ten"})
	dt.Equal(t, "label", dt.Numbers[int64](t, l, "label"), []int64{4})
	dt.Equal(t, "array", dt.Numbers[float64](t, l, "array"), []float64{1, 2})
}

func TestAMissingMemberSpoilsOnlyItsSample(t *testing.T) {
	l := dt.Open(t, with(t, pack(t, "a.png=A", "a.cls=1", "b.png=B"), nil))
	_, err := dt.Read(t, l, 1, "label", 0)
	dt.Bad(t, err, "no label")
}

func TestACutTarIsNeverTakenForAShortOne(t *testing.T) {
	whole := pack(t, "a.png=A", "b.png="+strings.Repeat("B", 600))
	for end := 1; end < len(whole)-2*block; end += 73 {
		dt.Refused(t, with(t, whole[:end], nil), "a.tar", "cut short")
	}
	dt.Refused(t, with(t, whole[:2*block], nil), "cut short")
	packed := gzipped(t, whole)
	dt.Refused(t, with(t, packed[:len(packed)-20], nil), "cut short")
	dt.Refused(t, with(t, strings.Repeat("text", 999), nil), "no tar")
	dt.Refused(t, with(t, pack(t, "a.png=A", "a.png=B"), nil), "two members")
}

func FuzzTar(f *testing.F) {
	f.Add([]byte(pack(f, clip...)))
	f.Add([]byte(pack(f, strings.Repeat("é/", 90)+"a.1.png=A") + pack(f, "b.txt=B")))
	mapped, err := clipFields.Resolve()
	dt.Must(f, err)
	fields := make([]field, len(mapped))
	for k, m := range mapped {
		fields[k], err = newField(m)
		dt.Must(f, err)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		content = bytes.Clone(content)
		for at := 0; at+block <= len(content); at += block {
			mendChecksum(content[at : at+block])
		}
		var end int64
		err := eachMember(record.Over(content), func(m member) error {
			if m.offset < end {
				t.Fatalf("%q begins at %d, within the member that ends at %d", m.Name, m.offset, end)
			}
			if end = m.offset; isWhole(m.Header) {
				end += m.Size
			}
			return nil
		})
		if err == nil && end > int64(len(content)) {
			t.Fatalf("a member ends at %d, beyond the tar's %d bytes", end, len(content))
		}
		if index(record.Over(content), fields, new(record.Rows)) == nil && err != nil {
			t.Fatalf("a tar was indexed although %v", err)
		}
	})
}

// mendChecksum lets a changed header reach the parser.
func mendChecksum(header []byte) {
	if !bytes.HasPrefix(header[257:], []byte("ustar")) {
		return
	}
	copy(header[148:], "        ")
	sum := 0
	for _, b := range header {
		sum += int(b)
	}
	copy(header[148:], fmt.Sprintf("%06o\x00", sum))
}
