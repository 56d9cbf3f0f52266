// Package record holds what the formats with many samples in a file share: finding the files, indexing them side by
// side, and reading ranges of them, gzipped or not.
package record

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// MaxPaths is the most paths that braces may stand for.
const MaxPaths = 1_000_000

// File is one file of records.
type File struct {
	Base, Rel string
	Info      storage.Info
}

// Path returns where the file lies.
func (f File) Path() string { return storage.Join(f.Base, f.Rel) }

var (
	braces = regexp.MustCompile(`\{(?:(\d{1,18})\.\.(\d{1,18})|([^{}]*,[^{}]*))\}`)
	splits = regexp.MustCompile(`(?i)(?:^|[^a-z])(train|val|test)(?:ing|id|idation)?(?:[^a-z]|$)`)
	// sidecars lie beside record files, under names that the same glob matches.
	sidecars = []string{".json", ".idx", ".index", ".txt", ".md", ".csv", ".crc", ".md5", ".sha256"}
)

// Find returns the files that a path names: itself, those in a folder whose names are usual, or those that a glob
// matches. Braces stand for several such paths, in the order written. what names the files in messages.
func Find(ctx context.Context, b *dataset.Builder, pattern, what string, usual func(name string) bool) ([]File, error) {
	f := finder{b, what, usual}
	special := strings.IndexAny(pattern, "*?[{")
	if _, err := b.Stat(ctx, pattern); err == nil || special < 0 {
		return f.literal(ctx, pattern)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	base, rest := Split(pattern[:special])
	rels, err := expand(rest + pattern[special:])
	if err != nil {
		return nil, err
	}
	found := make([][]File, len(rels))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for k, rel := range rels {
		if ctx.Err() != nil {
			break
		}
		b.Progress("finding files", int64(k))
		group.Go(func() (err error) {
			found[k], err = f.below(ctx, base, rel)
			return err
		})
	}
	stopped := context.Cause(ctx)
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(found...), stopped
}

// Split cuts a path or URL into its folder and its last name.
func Split(name string) (folder, last string) {
	if folder, last = path.Split(name); folder == "" {
		folder = "."
	}
	return folder, last
}

// expand replaces {000..123} and {a,b} as a shell does.
func expand(pattern string) ([]string, error) {
	paths, done := []string{""}, 0
	tooMany := dataset.Configf("the braces in %s stand for more than %d paths; use a glob or a folder", pattern, MaxPaths)
	for _, m := range braces.FindAllStringSubmatchIndex(pattern, -1) {
		var choices []string
		if m[6] >= 0 {
			choices = strings.Split(pattern[m[6]:m[7]], ",")
		} else {
			from, to := pattern[m[2]:m[3]], pattern[m[4]:m[5]]
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(to)
			if last < first {
				return nil, dataset.Configf("the range {%s..%s} runs backwards; put the smaller number first", from, to)
			} else if last-first >= MaxPaths {
				return nil, tooMany
			}
			width := 0
			if len(from) > 1 && from[0] == '0' || len(to) > 1 && to[0] == '0' {
				width = max(len(from), len(to))
			}
			for n := first; n <= last; n++ {
				choices = append(choices, fmt.Sprintf("%0*d", width, n))
			}
		}
		if count := len(paths) * len(choices); count > MaxPaths || count*len(pattern) > 256*MaxPaths {
			return nil, tooMany
		}
		var longer []string
		for _, start := range paths {
			for _, choice := range choices {
				longer = append(longer, start+pattern[done:m[0]]+choice)
			}
		}
		paths, done = longer, m[1]
	}
	for k := range paths {
		paths[k] += pattern[done:]
	}
	return paths, nil
}

type finder struct {
	b     *dataset.Builder
	what  string
	usual func(name string) bool
}

func (f finder) literal(ctx context.Context, name string) ([]File, error) {
	info, err := f.b.Stat(ctx, name)
	if err != nil || info.Type != storage.Folder {
		if info.Type != storage.Regular || errors.Is(err, fs.ErrNotExist) {
			_, err = f.b.Find(ctx, name, storage.Regular) // for its message
		}
		base, rel := Split(name)
		return []File{{base, rel, info}}, err
	}
	files, err := f.walk(ctx, name, storage.Filter{Keep: f.usual}, func(rel string) bool { return f.usual(path.Base(rel)) })
	if err != nil {
		return nil, err
	} else if len(files) == 0 {
		return nil, dataset.Configf("%s holds no %s; check the path, or name the files with a glob such as %s", name, f.what, storage.Join(name, "train-*"))
	}
	return files, oneSplit(files)
}

// oneSplit keeps a download's test set from being trained on unawares.
func oneSplit(files []File) error {
	var first, firstSplit string
	for _, file := range files {
		all := splits.FindAllStringSubmatch(file.Rel, -1)
		if all == nil {
			continue
		}
		split := strings.ToLower(all[len(all)-1][1])
		if first == "" {
			first, firstSplit = file.Rel, split
		} else if split != firstSplit {
			return dataset.Configf("%s holds more than one split (%s and %s); choose one with a glob such as %s, or read them all with %s",
				file.Base, first, file.Rel, storage.Join(file.Base, "**/*train*"), storage.Join(file.Base, "**"))
		}
	}
	return nil
}

// below finds base/rel, which may be a glob, and names the files from base.
func (f finder) below(ctx context.Context, base, rel string) (files []File, err error) {
	if special := strings.IndexAny(rel, "*?["); special < 0 {
		files, err = f.literal(ctx, storage.Join(base, rel))
	} else {
		start, _ := path.Split(rel[:special])
		files, err = f.glob(ctx, storage.Join(base, start), rel[len(start):])
	}
	for k, file := range files {
		files[k].Base, files[k].Rel = base, strings.TrimPrefix(file.Path(), strings.TrimSuffix(base, "/")+"/")
	}
	return files, err
}

func (f finder) glob(ctx context.Context, root, pattern string) ([]File, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, dataset.Configf("%s does not exist, and is no valid glob; check its brackets", storage.Join(root, pattern))
	}
	parts := slices.CompactFunc(strings.Split(pattern, "/"), func(a, b string) bool { return a == "**" && b == "**" })
	filter := storage.Filter{Depth: len(parts)}
	if slices.Contains(parts, "**") {
		filter.Depth = 0
	}
	files, err := f.walk(ctx, root, filter, func(rel string) bool {
		return matches(parts, strings.Split(rel, "/")) && !dataset.HasExtension(rel, sidecars)
	})
	if err == nil && len(files) == 0 {
		err = dataset.Configf("no file matches %s; check the pattern", storage.Join(root, pattern))
	}
	return files, err
}

// matches is path.Match by component, where ** stands for any number of them.
func matches(pattern, names []string) bool {
	star, resume := -1, 0
	p := 0
	for n := 0; n < len(names); {
		if p < len(pattern) && pattern[p] == "**" {
			star, resume, p = p, n, p+1
			continue
		}
		if p < len(pattern) {
			if ok, _ := path.Match(pattern[p], names[n]); ok {
				p, n = p+1, n+1
				continue
			}
		}
		if star < 0 {
			return false
		}
		resume++
		p, n = star+1, resume
	}
	return p == len(pattern)
}

func (f finder) walk(ctx context.Context, root string, filter storage.Filter, keep func(rel string) bool) (files []File, err error) {
	err = f.b.Walk(ctx, root, filter, func(rel []byte, info storage.Info) error {
		if info.Type == storage.Folder || !keep(string(rel)) {
			return nil
		}
		file := File{root, string(rel), info}
		if files = append(files, file); info.Type != storage.Regular {
			return fmt.Errorf("%s is a link to nothing, or no regular file; mend or remove it", file.Path())
		}
		return nil
	})
	return files, err
}
