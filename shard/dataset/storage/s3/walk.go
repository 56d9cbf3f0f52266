package s3

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// listers is the number of folders that are listed ahead, since each one's pages come one after another.
const listers = 16

// entry is a key below a prefix. One that ends in a slash stands for a folder.
type entry struct {
	name string
	info storage.Info
}

type listed struct {
	entries []entry
	err     error
}

type walk struct {
	*Store
	storage.Filter
	root  object
	visit func(rel []byte, info storage.Info) error
}

// Walk implements storage.Store. It lists the top folders side by side, each with all that lies below it.
func (s *Store) Walk(ctx context.Context, root string, f storage.Filter, visit func(rel []byte, info storage.Info) error) error {
	o, err := s.locate(root)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &walk{s, f, o, visit}
	top, err := w.list(ctx, "", true)
	if err != nil {
		return err
	}
	return w.descend(ctx, "", top, 1)
}

// descend visits the entries of one folder, and what lies below them.
func (w *walk) descend(ctx context.Context, prefix string, entries []entry, level int) error {
	var ahead []chan listed
	next := 0
	for _, e := range entries {
		for ; level != w.Depth && len(ahead) < listers && next < len(entries); next++ {
			if sub := entries[next]; sub.info.Type == storage.Folder {
				done := make(chan listed, 1)
				ahead = append(ahead, done)
				go func() {
					found, err := w.list(ctx, prefix+sub.name, w.Depth > 0)
					done <- listed{found, err}
				}()
			}
		}
		if err := w.visit([]byte(prefix+strings.TrimSuffix(e.name, "/")), e.info); err != nil {
			return err
		}
		if e.info.Type != storage.Folder || level == w.Depth {
			continue
		}
		sub := <-ahead[0]
		if ahead = ahead[1:]; sub.err == nil && w.Depth > 0 {
			sub.err = w.descend(ctx, prefix+e.name, sub.entries, level+1)
		} else if sub.err == nil {
			sub.err = w.unfold(prefix+e.name, sub.entries)
		}
		if sub.err != nil {
			return sub.err
		}
	}
	return nil
}

// unfold visits keys, and before each the folders that it is the first in.
func (w *walk) unfold(prefix string, entries []entry) error {
	previous := ""
	for _, e := range entries {
		for k := range len(e.name) {
			if e.name[k] == '/' && !strings.HasPrefix(previous, e.name[:k+1]) {
				if err := w.visit([]byte(prefix+e.name[:k]), storage.Info{Type: storage.Folder}); err != nil {
					return err
				}
			}
		}
		if previous = e.name; e.info.Type != storage.Folder {
			if err := w.visit([]byte(prefix+e.name), e.info); err != nil {
				return err
			}
		}
	}
	return nil
}

// list returns what lies below a prefix, or with shallow set only directly below it, in the order of storage.Compare.
func (w *walk) list(ctx context.Context, prefix string, shallow bool) (entries []entry, err error) {
	in := &sdk.ListObjectsV2Input{Bucket: &w.root.bucket, Prefix: new(w.root.folder() + prefix), EncodingType: types.EncodingTypeUrl}
	if shallow {
		in.Delimiter = new("/")
	}
	for {
		page, err := call(ctx, w.Store, w.root.bucket, (*sdk.Client).ListObjectsV2, in)
		if err != nil {
			return nil, explain(ctx, w.root, err)
		}
		add := func(key string, info storage.Info) {
			if plain, err := url.QueryUnescape(key); page.EncodingType == types.EncodingTypeUrl && err == nil {
				key = plain
			}
			if name, below := strings.CutPrefix(key, *in.Prefix); below {
				entries = w.add(entries, name, info)
			}
		}
		for _, folder := range page.CommonPrefixes {
			add(aws.ToString(folder.Prefix), storage.Info{})
		}
		for _, o := range page.Contents {
			add(aws.ToString(o.Key), describe(o.Size, o.ETag))
		}
		if w.Found != nil {
			w.Found(len(page.CommonPrefixes) + len(page.Contents))
		}
		if !aws.ToBool(page.IsTruncated) {
			break
		}
		if aws.ToString(page.NextContinuationToken) == aws.ToString(in.ContinuationToken) {
			return nil, fmt.Errorf("cannot list %s: the server's pages do not advance", w.root.url)
		}
		in.ContinuationToken = page.NextContinuationToken
	}
	slices.SortFunc(entries, func(a, b entry) int { return storage.Compare(a.name, b.name) })
	return slices.Compact(entries), nil
}

// add keeps as much of a key as the walk visits: all of it, or only its folders.
func (w *walk) add(entries []entry, name string, info storage.Info) []entry {
	end := 0
	for part := range strings.SplitAfterSeq(name, "/") {
		base, folder := strings.CutSuffix(part, "/")
		if part == "" || storage.Litter(base) || !folder && w.Keep != nil && !w.Keep(base) {
			break
		} else if !folder {
			return append(entries, entry{strings.Clone(name), info})
		}
		end += len(part)
	}
	if end == 0 || len(entries) > 0 && strings.HasPrefix(entries[len(entries)-1].name, name[:end]) {
		return entries
	}
	return append(entries, entry{strings.Clone(name[:end]), storage.Info{Type: storage.Folder}})
}
