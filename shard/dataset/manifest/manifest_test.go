package manifest

import (
	"io"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

func with(t *testing.T, text string, fields dataset.Mapping) *Config {
	root := dt.Tree(t, "p/a.png", "p/é b.png")
	dt.Write(t, root, "rows", text)
	return &Config{Path: root + "/rows", Fields: fields}
}

func utf16(text string) string {
	wide := []byte{0xff, 0xfe}
	for _, r := range text {
		wide = append(wide, byte(r), byte(r>>8))
	}
	return string(wide)
}

const clean = "file,label\np/a.png,owl\np/é b.png,ant\n"

var forms = map[string]string{
	"clean":            clean,
	"from Windows":     "\ufeff" + strings.NewReplacer("\n", "\r\n", "/", `\`, ",", ";").Replace(clean) + "\x1a",
	"from a Mac":       strings.ReplaceAll(clean, "\n", "\r"),
	"as Unicode text":  utf16(strings.ReplaceAll(clean, ",", "\t")),
	"with a title":     "Pets, by file\n\n,,\n File Name , Label ,\np/a.png , owl ,\n,,\n\"p/é b.png\" , \"ant\"",
	"joined":           "file,label\np/a.png,owl\n\ufefffile,label\n./p/é b.png,ant\n",
	"from a frame":     ",file,label\n0,p/a.png,owl\n1,p/é b.png,ant\n",
	"with stray quote": "file\tlabel\tnote\np/a.png\towl\t\"tall\" one\np/é b.png\tant\t5\" long\n",
	"as JSON Lines":    `{"file": "p/a.png", "label": "owl"}` + "\n\n" + `{"Label": "ant", "file": "p\/\u00e9 b.png"}`,
	"as a JSON list":   "[\n" + `{"file": "p/a.png", "label": "owl"},` + "\n" + `{"file": "p/é b.png", "label": "ant"}]`,
}

func TestEveryFormGivesTheSameSamples(t *testing.T) {
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			l := dt.Open(t, with(t, text, nil))
			dt.Equal(t, "keys", dt.Keys(l), []string{"p/a.png", "p/é b.png"})
			dt.Equal(t, "classes", l.Classes(), []string{"ant", "owl"})
			dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{1, 0})
			dt.Equal(t, "picture", dt.Contents(t, l, 1, "image"), []string{"p/é b.png"})
		})
	}
}

var mapped = dataset.Mapping{
	"image": {From: "frames", Time: true}, "label": {From: "about/n"}, "array": {From: "pose"}, "text": {From: "note"},
}

const nested = `{"frames": ["p/a.png", "p/é b.png"], "about": {"n": 7.0}, "pose": [[1, 2], [3, 4.5]], "note": "a\nb"}` + "\n"

func TestMappedKeys(t *testing.T) {
	l := dt.Open(t, with(t, nested, mapped))
	dt.Equal(t, "frames", dt.Contents(t, l, 0, "image"), []string{"p/a.png", "p/é b.png"})
	dt.Equal(t, "label", dt.Numbers[int64](t, l, "label"), []int64{7})
	dt.Equal(t, "array", dt.Numbers[float64](t, l, "array"), []float64{1, 2, 3, 4.5})
	dt.Equal(t, "text", dt.Contents(t, l, 0, "text")[0], "a\nb")
}

func TestWhichLabelsAreOneClass(t *testing.T) {
	for labels, want := range map[string][]string{"é e\u0301": {"é"}, "1 a A": {"1", "A", "a"}, "none NA": {"NA", "none"}, "2 1.0 01": {"0", "1", "2"}} {
		l := dt.Open(t, with(t, "file,label"+strings.ReplaceAll(" "+labels, " ", "\np/a.png,"), nil))
		dt.Equal(t, labels, l.Classes(), want)
	}
}

func TestAGapSpoilsOnlyItsRow(t *testing.T) {
	l := dt.Open(t, with(t, clean+"p/gone.png,owl\np/a.png,\n", nil))
	_, err := dt.Read(t, l, 2, "image", 0)
	dt.Bad(t, err, "does not exist")
	_, err = dt.Read(t, l, 3, "label", 0)
	dt.Bad(t, err, "no label")
}

func TestFaultsNameTheirCause(t *testing.T) {
	for text, phrase := range map[string]string{
		"":                                  "no rows",
		"file,label\n":                      "no rows",
		"p/a.png,owl\n":                     "header row",
		"PK\x03\x04":                        "workbook",
		clean + "p/a.png,owl,big\n":         "line 4 has 3 cells",
		clean + "p/a.png,Owl\n":             `"Owl" differs from the earlier "owl"`,
		clean + "\"p/a.png,owl\nx,y\n":      "line 4 has a quote",
		clean + "p/a.png,caf\xe9\n":         "line 4 is not UTF-8",
		clean + `C:\p\a.png,owl`:            "Windows drive",
		"file,file\na,b\n":                  "two columns",
		"file\nq/a.png\n":                   "none of the 1 files",
		"file,label\na,3\np/a.png,NaN\n":    `"NaN" is among numbers`,
		"file;label\na;3\np/a.png;1,200\n":  `"1,200" is among numbers`,
		"file\np/e\u0301 b.png\n":           "accents",
		"// pets\n" + `{"file": "p/a.png"}`: "line 1 is no JSON",
		"file,label\np/a.png,0.5\n":         "not a whole number",
		`{"file": "p/a.png"}` + "\n{\"fi":   "line 2",
		`{"file": "p/a.png", "label": [1]}`: "is a list",
	} {
		dt.Refused(t, with(t, text, nil), phrase)
	}
	dt.Refused(t, with(t, clean, dataset.Mapping{"image": {From: "fiel"}}), `"fiel"`, "file")
}

// endless repeats a text, and counts the bytes.
type endless struct {
	text string
	read int
}

func (e *endless) Read(dst []byte) (int, error) {
	for k := range dst {
		dst[k] = e.text[(e.read+k)%len(e.text)]
	}
	e.read += len(dst)
	return len(dst), nil
}

func TestARowWithoutEndIsRefusedAtTheLimit(t *testing.T) {
	for start, rest := range map[string]string{
		"file\n": "a", "file\n\"": strings.Repeat("a", 99) + "\n", `{"file": [`: strings.Repeat("1,", 50) + "\n", "file\n\"a": "\n",
	} {
		tail := &endless{text: rest}
		source, err := open(io.MultiReader(strings.NewReader(start), io.LimitReader(tail, 4*record.MaxValue)), nil)
		if err == nil {
			_, err = source.next(nil)
		}
		if dt.Says(t, err, "more than 16777216 bytes"); tail.read > 2*record.MaxValue {
			t.Errorf("%q and then %q: %d bytes were read", start, rest, tail.read)
		}
	}
}

func FuzzManifest(f *testing.F) {
	for _, text := range forms {
		f.Add([]byte(text), false)
	}
	f.Add([]byte(nested), true)
	f.Add([]byte("frames;about/n;pose;note\n[];1;[1,2];x\n"), true)
	root := dt.Tree(f, "p/a.png")
	f.Fuzz(func(t *testing.T, text []byte, isMapped bool) {
		dt.Survives(t, root, text, func(path string) dataset.Config {
			return &Config{Path: path, Fields: map[bool]dataset.Mapping{true: mapped}[isMapped]}
		})
	})
}
