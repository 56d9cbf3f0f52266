// Package folder lists pictures in a folder for each class, or in one flat folder.
package folder

import (
	"context"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Config is the source type folder.
type Config struct {
	Path    string  `json:"path" required:"true" path:"true" help:"The folder, which holds a folder for each class, or only pictures."`
	Classes Classes `json:"classes" path:"true" help:"The class names in the order of their numbers, or another folder to take them from."`
	Labels  bool    `json:"labels" default:"true" help:"Whether the folders at the top are classes. If not, all pictures are read, without a label."`
	Exif    bool    `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	b.SetExif(c.Exif)
	image := b.AddField(sample.Field{Name: "image", Kind: sample.Image})
	tree, err := NewTree(ctx, b, c.Path, c.Classes, c.Labels)
	if err != nil {
		return err
	}
	err = b.Walk(ctx, c.Path, storage.Filter{Keep: dataset.IsImage}, func(rel []byte, info storage.Info) error {
		if err := tree.Note(rel, info); err != nil || info.Type == storage.Folder || tree.Skips(rel) {
			return err
		}
		if info.Type == storage.Dangling && !dataset.IsImage(string(rel)) {
			return nil
		}
		file := b.File(c.Path, rel, info)
		if err := tree.Sample(rel); err != nil {
			return err
		}
		b.Locate(image, dataset.Location{File: file, Length: dataset.Whole})
		return nil
	})
	if err != nil {
		return err
	}
	return tree.End("pictures (" + strings.Join(dataset.ImageExtensions, " ") + ")")
}
