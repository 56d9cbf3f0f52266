package s3_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pq "github.com/parquet-go/parquet-go"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/storage/s3"
	"github.com/shardfeed/shardfeed/shard/dataset/tfrecord"
)

// everySource has the settings of each, with @ for the place where writeSet put the files.
var everySource = map[string]string{
	"folder":     `"type": "folder", "path": "@/train"`,
	"files":      `"type": "files", "path": "@", "fields": {"image": "train/{id}.png", "text": "notes/{id}.txt"}`,
	"camvid":     `"type": "camvid", "path": "@", "split": "train"`,
	"coco":       `"type": "coco", "path": "@/train", "annotations": "@/coco.json"`,
	"frames":     `"type": "video", "path": "@/frames"`,
	"video":      `"type": "video", "path": "@/videos"`,
	"manifest":   `"type": "manifest", "path": "@/a.csv"`,
	"webdataset": `"type": "webdataset", "path": "@/a{0..0}.tar"`,
	"gzip":       `"type": "webdataset", "path": "@/a.tgz"`,
	"tfrecord":   `"type": "tfrecord", "path": "@/*.tfrecord"`,
	"parquet":    `"type": "parquet", "path": "@/"`,
}

func (b bucket) writeSet(t *testing.T) {
	type row struct {
		Image []byte `parquet:"image"`
		Text  string `parquet:"text"`
	}
	var (
		tarred, packed, table bytes.Buffer
		records               []byte
		rows                  []row
		images                []string
	)
	files := map[string]string{"a.csv": "file\n", "class_dict.csv": "name,r,g,b\nVoid,0,0,0\n"}
	archive := tar.NewWriter(&tarred)
	for n := range 6 {
		var file bytes.Buffer
		dt.Must(t, png.Encode(&file, &image.Gray{Pix: []byte{byte(n)}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)}))
		picture, note := file.String(), fmt.Sprint("note ", n)
		for _, name := range []string{"train/%d.png", "train_labels/%d_L.png", "frames/%d/0.png", "frames/%d/1.png"} {
			files[fmt.Sprintf(name, n)] = picture
		}
		files[fmt.Sprintf("notes/%d.txt", n)] = note
		files[fmt.Sprintf("videos/%d.y4m", n)] = "YUV4MPEG2 W2 H2 F1:1 C444\nFRAME\n" + note + note
		files["a.csv"] += fmt.Sprintf("train/%d.png\n", n)
		for _, member := range [][2]string{{"png", picture}, {"txt", note}} {
			dt.Must(t, archive.WriteHeader(&tar.Header{Name: fmt.Sprintf("%d.%s", n, member[0]), Size: int64(len(member[1]))}))
			_, _ = archive.Write([]byte(member[1]))
		}
		var example tfrecord.Example
		example.Strings("image", nil, file.Bytes())
		example.Strings("text", nil, []byte(note))
		records, _ = example.AppendRecord(records)
		rows, images = append(rows, row{file.Bytes(), note}), append(images, fmt.Sprintf(`{"id": %d, "file_name": "%[1]d.png"}`, n))
	}
	dt.Must(t, errors.Join(archive.Close(), pq.Write(&table, rows)))
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write(tarred.Bytes())
	dt.Must(t, errors.Join(err, packer.Close()))
	files["a0.tar"], files["a.tgz"], files["a.tfrecord"], files["a.parquet"] = tarred.String(), packed.String(), string(records), table.String()
	files["coco.json"] = `{"images": [` + strings.Join(images, ",") + `], "categories": [{"id": 1, "name": "owl"}],
		"annotations": [{"image_id": 2, "category_id": 1, "bbox": [0, 0, 1, 1]}]}`
	for name, content := range files {
		b.write(t, "set/"+name, content)
	}
}

// epoch returns the arrays and texts of an epoch of one batch.
func epoch(t *testing.T, feed *produce.Feed) []any {
	info, err := feed.Describe(1, wire.Position{})
	dt.Must(t, err)
	cursor, err := feed.Start(0, 1, wire.Position{}, 0)
	dt.Must(t, err)
	defer cursor.Close()
	slot := make([]byte, info.SlotBytes)
	batch, err := cursor.Fill(slot)()
	dt.Must(t, err)
	dt.Equal(t, "rows", batch.Rows, 6)
	return []any{slot, batch.Text}
}

func (b bucket) sources(t *testing.T) {
	b.writeSet(t)
	var (
		gets   atomic.Int64
		refuse atomic.Bool // the next request
	)
	count := s3.Proxy(t, b.endpoint, func(n int64, w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if time.Sleep(time.Duration(n%4) * 5 * time.Millisecond); refuse.Swap(false) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.Header.Get("Range") != "" && !dataset.HasExtension(r.URL.Path, []string{".csv", ".json"}) {
			gets.Add(1)
		}
		forward.ServeHTTP(w, r)
	})
	store, err := cache.Open(cache.Config{Dir: t.TempDir(), Budget: 1 << 28})
	dt.Must(t, err)
	t.Cleanup(func() { dt.Must(t, store.Close()) })
	library := dataset.NewLibrary(dataset.Env{Scratch: store})
	t.Cleanup(library.Close)
	engine := produce.New(produce.Config{Cache: store, Library: library})
	t.Cleanup(engine.Close)
	for name, source := range everySource {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("ffmpeg"); err != nil && name == "video" {
				t.Skip("ffmpeg is not on PATH")
			}
			open := func(root string) (*produce.Feed, *spec.Spec) {
				s, err := spec.Parse(nil, []byte(`{"batch_size": 6, "source": {`+strings.ReplaceAll(source, "@", root+"/set")+`}}`), "/")
				dt.Must(t, err)
				feed, err := engine.Open(t.Context(), s, "", nil)
				dt.Must(t, err)
				t.Cleanup(feed.Close)
				return feed, s
			}
			local, _ := open(b.twin)
			want := epoch(t, local)
			remote, s := open("s3://data")
			dt.Equal(t, "the digest", remote.Listing().Digest(), local.Listing().Digest())
			refuse.Store(true)
			dt.Equal(t, "the cold epoch", epoch(t, remote), want)
			count.Store(0)
			dt.Equal(t, "the warm epoch", epoch(t, remote), want)
			dt.Equal(t, "requests in a warm epoch", count.Load(), 0)
			gets.Store(0)
			again, err := library.Open(t.Context(), s.Source, "", nil)
			dt.Must(t, err)
			again.Close()
			dt.Equal(t, "reads in listing again", gets.Load(), 0)
		})
	}
}
