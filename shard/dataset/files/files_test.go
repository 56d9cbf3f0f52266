package files

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
)

// source takes names and patterns in turn. A name may be NAME:KIND.
func source(root string, pairs ...string) *Config {
	c := &Config{Path: root, Fields: dataset.Mapping{}}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		name, kind, _ := strings.Cut(pairs[0], ":")
		c.Fields[name] = dataset.FieldConfig{From: pairs[1], Kind: kind}
	}
	return c
}

func npy(values ...byte) string {
	header := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%d,), }\n", len(values))
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + string(values)
}

func TestTwoCamerasDepthAndAnActionForEachFrame(t *testing.T) {
	var names []string
	for _, frame := range []string{"1", "2", "10"} {
		names = append(names, "run/7/left/"+frame+".jpg", "run/7/right/00"+frame+".jpg", "run/7/depth_"+frame+".png")
	}
	root := dt.Tree(t, names...)
	for _, frame := range []byte{1, 2, 10} {
		dt.Write(t, root, fmt.Sprintf("run/7/%d.npy", frame), npy(frame, 100+frame))
	}
	c := source(root, "image", "{id}/left/{t}.jpg", "wrist:image", "{id}/right/{t}.jpg", "depth", "{id}/depth_{t}.png", "action:array", "{id}/{t}.npy")
	l := dt.Open(t, c)
	dt.Equal(t, "keys", dt.Keys(l), []string{"run/7"})
	for k, field := range []string{"image", "wrist", "depth"} {
		dt.Equal(t, field, dt.Contents(t, l, 0, field), []string{names[k], names[3+k], names[6+k]})
	}
	action, err := dt.Read(t, l, 0, "action", 0)
	dt.Must(t, err)
	dt.Equal(t, "action", action.Tensor, sample.Tensor{Type: sample.Uint8, Shape: sample.Shape{3, 2}, Bytes: []byte{1, 101, 2, 102, 10, 110}})

	dt.Write(t, root, "run/7/2.npy", npy(1, 2, 3))
	_, err = dt.Read(t, dt.Open(t, c), 0, "action", 0)
	dt.Bad(t, err, "frame 1", "shape (3)")
}

func TestFilesPairByID(t *testing.T) {
	root := dt.Tree(t, "city/a.png", "city/a_mask.png", "city/b.PNG", "city/b_mask.png", "orphan_mask.png", "z.png")
	l := dt.Open(t, source(root, "image", "{id}.png", "mask", "./{id}_mask.png"))
	dt.Equal(t, "keys", dt.Keys(l), []string{"city/a", "city/b", "z"})
	dt.Equal(t, "files", append(dt.Contents(t, l, 1, "image"), dt.Contents(t, l, 1, "mask")...), []string{"city/b.PNG", "city/b_mask.png"})
	_, err := dt.Read(t, l, 2, "mask", 0)
	dt.Bad(t, err, "does not exist")
	dt.Equal(t, "the path to blame", l.Path(2, 1), root+"/z_mask.png")
}

func TestFramesThatDoNotLineUpMakeABadSample(t *testing.T) {
	l := dt.Open(t, source(dt.Tree(t, "a/1.jpg", "a/2.jpg", "a/1.png", "a/3.png", "b/1.jpg", "b/2.jpg", "b/1.png", "c/1.jpg"),
		"image", "{id}/{t}.jpg", "depth", "{id}/{t}.png"))
	for i, reason := range []string{"has the frame 2", "has the frame 2", "it has no"} {
		_, err := dt.Read(t, l, i, "depth", 0)
		dt.Bad(t, err, reason)
	}
}

func TestLabelsComeFromTextFiles(t *testing.T) {
	root := dt.Tree(t, "a.jpg", "b.jpg", "c.jpg")
	for name, label := range map[string]string{"a": "owl\r\n", "b": "\ufeffant", "c": "\xff\xfeo\x00w\x00l\x00"} {
		dt.Write(t, root, "labels/"+name+".txt", label)
	}
	c := source(root, "image", "{id}.jpg", "label", "labels/{id}.txt")
	l := dt.Open(t, c)
	dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{1, 0, 1})
	dt.Equal(t, "classes", l.Classes(), []string{"ant", "owl"})
	dt.Write(t, root, "labels/a.txt", "0 0.5 0.5\n1 0.2 0.2\n")
	dt.Refused(t, c, "a.txt is not one line")
}

func TestWrongPatternsAreRefused(t *testing.T) {
	root := dt.Tree(t, "rgb/a.jpg", "masks/a_L.png", "clip/a/1.png", "clip/a/01.png")
	for pattern, phrase := range map[string]string{
		"masks/*.png":           "has no {id}",
		"masks/{id}_{t:04}.png": "has {t:04}",
		"{id}/{t}/{t}.png":      "once",
		"/masks/{id}.png":       "absolute",
		"mask/{id}.png":         "mask does not exist",
		"masks/{id}.tif":        "no file matches",
		"masks/{id}.png":        "there is no " + root + "/masks/a.png",
		"clip/{id}/{t}.png":     "stand for the same file",
	} {
		dt.Refused(t, source(root, "image", "rgb/{id}.jpg", "mask", pattern), "field mask", phrase)
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("rgb/{id}.jpg", "rgb/a/b.JPG", uint64(0))
	f.Add("{id}/{id}_{t}.png", "run/run_0012.png", uint64(12))
	f.Add("{id}{t}", "frame7", uint64(7))
	f.Fuzz(func(t *testing.T, text, name string, frame uint64) {
		p, err := parsePattern(text)
		if err != nil {
			return
		}
		if id, _, ok := p.match([]byte(name)); ok && (len(id) == 0 || !strings.HasPrefix(name, p.folder) || !bytes.Contains([]byte(name), id)) {
			t.Errorf("%q gives %q the id %q", text, name, id)
		}
		if name == "" {
			return
		}
		made := p.name(name, frame%1e19)
		if id, _, ok := p.match([]byte(made)); !ok || !p.timed && string(id) != name {
			t.Errorf("%q makes %q from the id %q, but finds %q in it", text, made, name, id)
		}
	})
}
