// Package video lists clips, which are video files or folders of frames, and decodes the files with the ffmpeg program.
package video

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/folder"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// extensions are the endings by which video files are listed.
var extensions = []string{
	".mp4", ".avi", ".mkv", ".webm", ".mov", ".m4v", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".flv", ".wmv", ".ogv", ".3gp", ".y4m",
}

// isFile, as a Location's Offset, marks a video file.
const isFile = 1

// Config is the source type video.
type Config struct {
	Path    string         `json:"path" required:"true" path:"true" help:"The folder, which holds a folder of clips for each class, or only clips."`
	FPS     *float64       `json:"fps" min:"0.001" max:"1000" help:"Frames a second to resample video files to. By default every frame counts."`
	Classes folder.Classes `json:"classes" path:"true" help:"The class names in the order of their numbers, or another folder to take them from."`
	Labels  bool           `json:"labels" default:"true" help:"Whether the folders at the top are classes. If not, all clips are read, without a label."`
	Exif    bool           `json:"exif" default:"true" help:"Whether to turn the pictures in frame folders upright by their EXIF orientation."`
}

// lister turns a walk into clips.
type lister struct {
	*Config
	b     *dataset.Builder
	tree  *folder.Tree
	image int
	open  []level // the folders that the walk is in, from the root down
}

// level is a folder. Its pictures are a clip unless it holds other clips, beside which they are only thumbnails.
type level struct {
	prefix   string
	frames   []frame
	hasClips bool
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) (err error) {
	b.SetExif(c.Exif)
	l := &lister{Config: c, b: b, open: []level{{}}}
	l.image = b.AddField(sample.Field{Name: "image", Kind: sample.Image, Time: true})
	if l.tree, err = folder.NewTree(ctx, b, c.Path, c.Classes, c.Labels); err != nil {
		return err
	}
	keep := func(name string) bool { return dataset.IsImage(name) || dataset.HasExtension(name, extensions) }
	if err := b.Walk(ctx, c.Path, storage.Filter{Keep: keep}, l.visit); err != nil {
		return err
	}
	if err := l.leave(nil); err != nil {
		return err
	}
	return l.tree.End("videos (" + strings.Join(extensions, " ") + ") or folders of frames")
}

func (l *lister) visit(rel []byte, info storage.Info) error {
	if err := l.leave(rel); err != nil {
		return err
	}
	if err := l.tree.Note(rel, info); err != nil {
		return err
	}
	here := &l.open[len(l.open)-1]
	switch name := string(rel[len(here.prefix):]); {
	case info.Type == storage.Folder:
		l.open = append(l.open, level{prefix: string(rel) + "/"})
	case dataset.IsImage(name):
		here.frames = append(here.frames, frame{name, info})
	case dataset.HasExtension(name, extensions) && !l.tree.Skips(rel):
		here.hasClips = true
		file := l.b.File(l.Path, rel, info)
		if err := l.tree.Sample(rel); err != nil {
			return err
		}
		l.b.Locate(l.image, dataset.Location{File: file, Offset: isFile, Length: dataset.Whole})
		l.b.SetExtra([]byte{isFile})
	}
	return nil
}

// leave ends the folders that do not hold rel.
func (l *lister) leave(rel []byte) error {
	for n := len(l.open) - 1; n > 0 && !bytes.HasPrefix(rel, []byte(l.open[n].prefix)); n-- {
		left := l.open[n]
		l.open = slices.Delete(l.open, n, n+1)
		if left.hasClips || len(left.frames) > 0 {
			l.open[n-1].hasClips = true
		}
		if !left.hasClips && len(left.frames) > 0 {
			if err := l.addFolder(left); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lister) addFolder(clip level) error {
	key := []byte(strings.TrimSuffix(clip.prefix, "/"))
	if l.tree.Skips(key) {
		return nil
	}
	path := storage.Join(l.Path, string(key))
	if l.FPS != nil {
		return dataset.Configf("%s is a folder of frames, which has no frame rate; remove `fps`, and set the sampling op's `stride`", path)
	}
	frames, err := orderFrames(clip.frames)
	if err != nil {
		return dataset.Configf("%s: %w; keep one series of frames in a folder, or choose among them with the source type files", path, err)
	}
	if err := l.tree.Sample(key); err != nil {
		return err
	}
	name := []byte(clip.prefix)
	for _, f := range frames {
		name = append(name[:len(clip.prefix)], f.name...)
		l.b.Locate(l.image, dataset.Location{File: l.b.File(l.Path, name, f.info), Length: dataset.Whole})
	}
	return nil
}
