// Package camvid lists pictures and their label masks in the layout of the CamVid data set.
package camvid

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Config is the source type camvid.
type Config struct {
	Path  string `json:"path" required:"true" path:"true" help:"The folder that holds the splits and the class table."`
	Split string `json:"split" required:"true" help:"The folder of pictures, such as train, val or test. Their labels lie in SPLIT_labels."`
	Exif  bool   `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

type labelFile struct {
	name string
	info storage.Info
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	if _, err := b.Find(ctx, c.Path, storage.Folder); err != nil {
		return err
	}
	classes, err := readClasses(ctx, b, c.Path)
	if err != nil {
		return err
	}
	b.SetExif(c.Exif)
	b.SetClasses(classes.names)
	stray := uint8(255)
	if void := slices.IndexFunc(classes.names, func(name string) bool { return strings.EqualFold(name, "void") }); void >= 0 {
		stray = uint8(void)
	}
	image := b.AddField(sample.Field{Name: "image", Kind: sample.Image})
	mask := b.AddField(sample.Field{Name: "mask", Kind: sample.Mask, Colors: classes.colors, Stray: stray})

	split := strings.Trim(c.Split, "/")
	pictures, labels := storage.Join(c.Path, split), storage.Join(c.Path, split+"_labels")
	if _, err := b.Find(ctx, pictures, storage.Folder); err != nil {
		return err
	}
	byStem := map[string]labelFile{}
	err = eachPicture(ctx, b, labels, func(name, stem string, info storage.Info) error {
		if dataset.HasExtension(name, []string{".png"}) {
			byStem[stem] = labelFile{split + "_labels/" + name, info}
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = eachPicture(ctx, b, pictures, func(name, stem string, info storage.Info) error {
		label, found := byStem[stem+"_L"]
		if !found {
			return fmt.Errorf("%s, the label file of %s, does not exist; add it, or move the picture away",
				storage.Join(labels, stem+"_L.png"), storage.Join(pictures, name))
		}
		key := []byte(split + "/" + name)
		maskFile, imageFile := b.File(c.Path, []byte(label.name), label.info), b.File(c.Path, key, info)
		if err := b.Sample(key); err != nil {
			return err
		}
		b.Locate(image, dataset.Location{File: imageFile, Length: dataset.Whole})
		b.Locate(mask, dataset.Location{File: maskFile, Length: dataset.Whole})
		return nil
	})
	if err == nil && b.Len() == 0 {
		return dataset.Configf("%s holds no pictures; check `split`", pictures)
	}
	return err
}

func eachPicture(ctx context.Context, b *dataset.Builder, folder string, visit func(name, stem string, info storage.Info) error) error {
	return b.Walk(ctx, folder, storage.Filter{Keep: dataset.IsImage}, func(rel []byte, info storage.Info) error {
		name := string(rel)
		if info.Type == storage.Folder || !dataset.IsImage(name) {
			return nil
		}
		return visit(name, strings.TrimSuffix(name, path.Ext(name)), info)
	})
}
