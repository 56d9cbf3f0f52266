package coco

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	picture "image"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
)

const example = `{
	"annotations": [
		{"image_id": "7", "category_id": 3, "bbox": [1, 2, 3, 4], "area": 5.5, "iscrowd": 1, "pose": 2, "segmentation": [[1, 2]]},
		{"image_id": 99, "category_id": 1, "bbox": [9, 9, 9, 9]},
		{"image_id": 9007199254740993, "category_id": 1, "bbox": [0, 0, 0, 2], "attributes": {"blur": 0.5, "note": [{}]}},
		{"image_id": 7.0, "category_id": "1", "bbox": ["0.5", 0, 2, 2], "iscrowd": false, "attributes": {"pose": true}}],
	"info": {"images": 1},
	"images": [{"id": 9007199254740993, "file_name": "in\\b.png"}, {"id": "", "file_name": "gone.png"}, {"id": 7, "file_name": "a.png"}],
	"categories": [{"id": 3, "name": "caf\u00e9"}, {"id": 1, "name": "ant"}]}`

func source(t *testing.T, annotations string, attributes ...string) *Config {
	root := dt.Tree(t, "a.png", "in/b.png")
	dt.Write(t, root, "a.json", annotations)
	return &Config{Path: root, Annotations: root + "/a.json", Attributes: attributes}
}

func TestBoxesFollowTheirImagesInTheOrderOfTheFile(t *testing.T) {
	l := dt.Open(t, source(t, "\ufeff"+example, "pose", "blur"))
	dt.Equal(t, "keys", dt.Keys(l), []string{"9007199254740993", "gone.png", "7"})
	dt.Equal(t, "ids", dt.Numbers[int64](t, l, dataset.SourceID), []int64{1<<53 + 1, -1, 7})
	dt.Equal(t, "boxes", dt.Numbers[float32](t, l, "boxes"), []float32{0, 0, 0, 2, 1, 2, 4, 6, 0.5, 0, 2.5, 2})
	dt.Equal(t, "classes", dt.Numbers[int64](t, l, "classes"), []int64{1, 3, 1})
	dt.Equal(t, "areas", dt.Numbers[float32](t, l, "areas"), []float32{0, 5.5, 4})
	dt.Equal(t, "crowds", dt.Numbers[int64](t, l, "is_crowds"), []int64{0, 1, 0})
	dt.Equal(t, "pose", dt.Numbers[int64](t, l, "attributes/pose"), []int64{-1, 2, 1})
	dt.Equal(t, "blur", dt.Numbers[float32](t, l, "attributes/blur"), []float32{0.5, -1, -1})
	dt.Equal(t, "names", l.Classes(), []string{"", "ant", "", "café"})
	dt.Equal(t, "most boxes", l.MaxBoxes(), 2)
	dt.Equal(t, "content", dt.Contents(t, l, 0, "image"), []string{"in/b.png"})
	_, err := dt.Read(t, l, 1, "image", 0)
	dt.Bad(t, err, "does not exist")
}

func TestIDsThatAreNoNumbersAreOnlyKeys(t *testing.T) {
	l := dt.Open(t, source(t, `{"images": [{"id": "12e3", "file_name": "a.png"}, {"id": 1, "file_name": "a.png"}], "annotations": null}`))
	dt.Equal(t, "keys", dt.Keys(l), []string{"12e3", "1"})
	dt.Equal(t, "fields", dt.Names(l), []string{"image", "boxes", "classes", "areas", "is_crowds"})
	boxes, err := dt.Read(t, l, 0, "boxes", 0)
	dt.Must(t, err)
	dt.Equal(t, "shape", boxes.Tensor.Shape, sample.Shape{0, 4})
}

func TestAPictureOfAnotherSizeThanWasAnnotatedIsBad(t *testing.T) {
	c := source(t, `{"images": [{"id": 1, "file_name": "a.png", "width": 4, "height": 2}, {"id": 2, "file_name": "a.png", "width": 8, "height": 4}]}`)
	var file bytes.Buffer
	dt.Must(t, png.Encode(&file, picture.NewPaletted(picture.Rect(0, 0, 4, 2), color.Palette{color.Black})))
	dt.Write(t, c.Path, "a.png", file.String())
	l := dt.Open(t, c)
	dt.Equal(t, "content", dt.Contents(t, l, 0, "image"), []string{file.String()})
	_, err := dt.Read(t, l, 1, "image", 0)
	dt.Bad(t, err, "4 wide and 2 high", "8 wide and 4 high")
}

func TestWrongFilesAreRefused(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(example, old, with, 1) }
	for annotations, phrase := range map[string]string{
		"":                                  "ends early",
		example[:200]:                       "ends early",
		example + example:                   "more follows",
		"[]":                                "must be an object",
		"{}":                                "no `images`",
		edit("[1, 2, 3, 4]", "[1, 2, 3]"):   "/annotations/0 has no bbox",
		edit("[1, 2, 3, 4]", "[1, 2, NaN]"): "/annotations/0/bbox/2",
		edit(`"area": 5.5`, `"area": "x"`):  `/annotations/0/area is "x"`,
		edit(`"image_id": 99,`, ""):         "/annotations/1 has no image_id",
		edit(`"category_id": 3,`, ""):       "has no category_id",
		edit(`"file_name"`, `"url"`):        "/images/0 has no file_name",
		edit(`"id": ""`, `"id": "7"`):       "same id",
		strings.ReplaceAll(example, `"image_id": `, `"image_id": 1, "was": `): "none of its 4 annotations",
	} {
		dt.Refused(t, source(t, annotations), "a.json", phrase)
	}
	dt.Refused(t, source(t, example, "poze"), `no annotation has the attribute "poze"`)
	dt.Refused(t, source(t, strings.ReplaceAll(example, ".png", ".jpg")), "none of the 3 files")
}

// repeated yields a piece of text many times.
func repeated(piece string, n int) io.Reader {
	pieces := make([]io.Reader, n)
	for k := range pieces {
		pieces[k] = strings.NewReader(piece)
	}
	return io.MultiReader(pieces...)
}

func annotations(n int, outline string) io.Reader {
	return io.MultiReader(strings.NewReader(`{"annotations": [`),
		repeated(`{"image_id": 1, "category_id": 1, "bbox": [1.5, 2.5, 3.5, 4.5], "segmentation": `+outline+`},`, n),
		strings.NewReader(`{"image_id": 1, "category_id": 1, "bbox": []}]}`))
}

func TestMemoryDoesNotGrowWithWhatIsSkipped(t *testing.T) {
	const n = 1000
	file, reports := annotations(n, `{"counts": "`+strings.Repeat("x", 8000)+`"}`), 0
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d, err := parse(file, nil, func(int64) { reports++ })
	runtime.ReadMemStats(&after)
	dt.Must(t, err)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 || d.objects.length != n+1 || reports < 7 {
		t.Errorf("8 MB with %d annotations took %d bytes and gave %d reports", d.objects.length, used, reports)
	}
}

func TestAnEndlessValueIsRefused(t *testing.T) {
	_, err := parse(io.MultiReader(strings.NewReader(`{"info": `), repeated(strings.Repeat(" ", 1<<20), 1000)), nil, func(int64) {})
	dt.Says(t, err, "over the limit")
}

func BenchmarkParse(b *testing.B) {
	text, err := io.ReadAll(annotations(100_000, fmt.Sprintf("[[%s1]]", strings.Repeat("123.45, ", 50))))
	dt.Must(b, err)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := parse(bytes.NewReader(text), nil, func(int64) {})
		dt.Must(b, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(example))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := parse(bytes.NewReader(text), []string{"pose"}, func(int64) {})
		if err != nil || d.check() != nil {
			return
		}
		seen := make([]bool, d.objects.length)
		for owner := range d.last {
			for k := d.lastOf(owner); k >= 0; k = d.objects.at(k).before {
				if seen[k] {
					t.Fatalf("object %d has two images", k)
				}
				seen[k] = true
				for _, c := range d.columns() {
					c.value(nil, k)
				}
			}
		}
		if slices.Contains(seen, false) {
			t.Error("an object has no image")
		}
	})
}
