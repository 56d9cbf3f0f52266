package dataset_test

import (
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/folder"
)

func TestAMixJoinsSourcesAndUnitesTheirClasses(t *testing.T) {
	mix := &dataset.Mix{Sources: []dataset.MixPart{
		{Source: at(dt.Tree(t, "cat/x.png", "owl/y.png")), Name: "web"}, {Source: at(dt.Tree(t, "ant/x.png", "cat/x.png"))},
	}}
	env := dataset.Env{Dir: t.TempDir()}
	first, err := reopen(t, env, mix, "")
	dt.Must(t, err)
	l, err := reopen(t, env, mix, first.ID())
	dt.Must(t, err)
	dt.Equal(t, "keys", dt.Keys(l), []string{"web/cat/x.png", "web/owl/y.png", "1/ant/x.png", "1/cat/x.png"})
	dt.Equal(t, "classes", l.Classes(), []string{"ant", "cat", "owl"})
	dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{1, 2, 0, 1})
	dt.Equal(t, "sources", dt.Numbers[int64](t, l, dataset.SourceIndex), []int64{0, 0, 1, 1})
	dt.Equal(t, "content", dt.Contents(t, l, 2, "image"), []string{"ant/x.png"})
	dt.Equal(t, "twins share an identity", l.Identity(0) == l.Identity(3), false)

	cats := l.Select(func(key []byte) bool { return strings.HasPrefix(string(key), "cat/") })
	dt.Equal(t, "a subset's keys", dt.Keys(cats), []string{"web/cat/x.png", "1/cat/x.png"})
	dt.Equal(t, "a subset's labels", dt.Numbers[int64](t, cats, "label"), []int64{1, 1})
}

func TestASourcesWeightIsSharedAmongItsSamples(t *testing.T) {
	l := dt.Open(t, &dataset.Mix{Sources: []dataset.MixPart{
		{Source: at(dt.Tree(t, "a.png", "b.png")), Weight: new(3.0)}, {Source: at(dt.Tree(t, "c.png")), Weight: new(1.0)},
	}})
	dt.Equal(t, "weights", []float64{l.Weight(0), l.Weight(1), l.Weight(2)}, []float64{1.5, 1.5, 1})
}

func TestUnlikeSourcesDoNotMix(t *testing.T) {
	labelled := at(dt.Tree(t, "a/x.png"))
	for phrase, other := range map[string]dataset.MixPart{
		"has no field label": {Source: at(dt.Tree(t, "x.png"))},
		"exif":               {Source: &folder.Config{Path: labelled.Path, Labels: true, Exif: true}},
		"has a weight":       {Source: labelled, Weight: new(1.0)},
		"is taken":           {Source: labelled, Name: "0"},
		"another mix":        {Source: &dataset.Mix{}},
	} {
		dt.Refused(t, &dataset.Mix{Sources: []dataset.MixPart{{Source: labelled}, other}}, phrase)
	}
}
