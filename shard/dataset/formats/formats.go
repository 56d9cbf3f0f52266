// Package formats is the catalog of source types.
package formats

import (
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/camvid"
	"github.com/shardfeed/shardfeed/shard/dataset/coco"
	"github.com/shardfeed/shardfeed/shard/dataset/files"
	"github.com/shardfeed/shardfeed/shard/dataset/folder"
	"github.com/shardfeed/shardfeed/shard/dataset/video"
)

// Catalog returns every source type. The first is the type of a bare path.
func Catalog() []dataset.Format {
	all := []dataset.Format{
		format[folder.Config]("folder", "Pictures in a folder for each class, or in one flat folder."),
		format[files.Config]("files", "Fields whose files are named by patterns with {id} and {t}."),
		format[camvid.Config]("camvid", "Pictures and label masks in the layout of CamVid."),
		format[coco.Config]("coco", "Pictures and boxes from a COCO annotation file."),
		format[video.Config]("video", "Video files or folders of frames, in a folder for each class."),
	}
	all = append(all, records()...)
	return append(all, format[dataset.Mix]("mix", "Several sources with the same fields, joined or drawn from by weight."))
}

func format[T any, P interface {
	*T
	dataset.Config
}](name, help string) dataset.Format {
	return dataset.Format{Name: name, Help: help, New: func() dataset.Config { return P(new(T)) }}
}
