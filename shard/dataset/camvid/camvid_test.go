package camvid

import (
	"fmt"
	"strings"
	"testing"

	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
)

const (
	asCSV  = "name,r,g,b\nSky,1,2,3\nVoid,0,0,0\n"
	asJSON = `{"1": ["Void", [0, 0, 0]], "0": ["Sky", [1, 2, 3]]}`
)

func withTable(t *testing.T, table string, names ...string) *Config {
	root, name := dt.Tree(t, append(names, "val/x.png", "val_labels/x_L.png")...), "class_dict.csv"
	if strings.Contains(table, "{") {
		name = "report/class_dict.json"
	}
	dt.Write(t, root, name, table)
	return &Config{Path: root, Split: "val"}
}

func TestPicturesPairWithTheirLabels(t *testing.T) {
	l := dt.Open(t, withTable(t, asCSV, "val/a.JPG", "val_labels/a_L.PNG", "val_labels/spare_L.png", "val/._a.png", "train/b.png"))
	dt.Equal(t, "keys", dt.Keys(l), []string{"val/a.JPG", "val/x.png"})
	dt.Equal(t, "files", append(dt.Contents(t, l, 0, "image"), dt.Contents(t, l, 0, "mask")...), []string{"val/a.JPG", "val_labels/a_L.PNG"})
	dt.Refused(t, withTable(t, asCSV, "val/b.png"), "val_labels/b_L.png")
	dt.Refused(t, &Config{Path: dt.Tree(t, "val/x.png"), Split: "val"}, "no class table")
}

func TestTablesAreReadAsPeopleSaveThem(t *testing.T) {
	for _, table := range []string{
		asCSV, asJSON, "\ufeff" + asJSON, "\ufeff" + strings.ReplaceAll(asCSV, "\n", "\r\n"), strings.ReplaceAll(asCSV, "\n", "\r"),
		"CamVid classes\n\n Name ; R;G;B\n;;;\n\"Sky\";1.0;2;3\nVoid; 0;0;0",
		"id\tblue\tgreen\tred\tclass\n0\t3\t2\t1\tSky\n1\t0\t0\t0\tVoid\n",
	} {
		l := dt.Open(t, withTable(t, table))
		mask := l.Fields()[1]
		dt.Equal(t, table, fmt.Sprint(l.Classes(), mask.Colors, mask.Stray), "[Sky Void] [[1 2 3] [0 0 0]] 1")
	}
	dt.Equal(t, "stray colours without Void", dt.Open(t, withTable(t, "name,r,g,b\nSky,1,2,3")).Fields()[1].Stray, 255)
}

func TestWrongTablesAreRefused(t *testing.T) {
	many := "name,r,g,b\n"
	for k := range maxClasses + 1 {
		many += fmt.Sprintf("c,%d,%d,0\n", k%256, k/256)
	}
	for table, phrase := range map[string]string{
		"Sky,1,2,3":                           "header",
		"name,r,g,b":                          "no classes",
		asCSV + "Car,1,2,256":                 "line 4",
		asCSV + "Car,0.5,0,0":                 "0.5",
		asCSV + "Car,1,2,3":                   "same colour",
		asCSV + "Caf\xe9,9,9,9":               "UTF-8",
		many:                                  "256 classes",
		strings.Repeat("\n", maxTableBytes+1): "limit",
		`{"1": ["Sky", [1, 2, 3]]}`:           "no class 0",
		`{"0": [[1, 2, 3], "Sky"]}`:           "not a name and a colour",
		asJSON[:20]:                           "write {",
	} {
		dt.Refused(t, withTable(t, table), "class_dict", phrase)
	}
}

func FuzzTable(f *testing.F) {
	f.Add([]byte(asCSV))
	f.Add([]byte(asJSON))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, table := range tables {
			c, err := table.parse(text)
			distinct := map[[3]uint8]bool{}
			for _, color := range c.colors {
				distinct[color] = true
			}
			if err == nil && (len(distinct) != len(c.names) || len(c.names) > maxClasses) {
				t.Errorf("%s has %d names and %d colours", table.name, len(c.names), len(distinct))
			}
		}
	})
}
