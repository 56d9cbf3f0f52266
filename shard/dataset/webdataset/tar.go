package webdataset

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/shardfeed/shardfeed/shard/dataset/record"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

const block = 512

// member is a file in a tar.
type member struct {
	*tar.Header
	key, extension string
	offset         int64
}

// splitName cuts a name at the first dot of its last part. It refuses what is no part of a sample.
func splitName(name string) (key, extension string, ok bool) {
	name = path.Clean(name)
	for part := range strings.SplitSeq(name, "/") {
		if part != ".." && storage.Litter(part) {
			return "", "", false
		}
	}
	base := strings.LastIndexByte(name, '/') + 1
	stem, extension, ok := strings.Cut(name[base:], ".")
	return name[:base+len(stem)], strings.ToLower(extension), ok
}

// eachMember reads the headers of a tar, or of several that were joined, and skips what lies between them.
func eachMember(w *record.Window, visit func(member) error) error {
	stream := io.NewSectionReader(w, 0, math.MaxInt64)
	archive, end := tar.NewReader(stream), int64(0)
	for ended := false; ; {
		header, err := archive.Next()
		offset, _ := stream.Seek(0, io.SeekCurrent)
		switch {
		case errors.Is(err, io.EOF) && offset-end >= block:
			for ended = true; isBlank(w.Peek(offset, block)); {
				offset += block
			}
			if len(w.Peek(offset, block)) < block {
				return nil
			}
			end, _ = stream.Seek(offset, io.SeekStart)
			archive = tar.NewReader(stream)
			continue
		case errors.Is(err, tar.ErrHeader) && ended && offset == end+block:
			return nil // What follows a tar's end is no part of it.
		case err != nil && end == 0:
			return errors.New("it is no tar, plain or gzipped, or is cut short; unpack any other compression first, or check the source's type")
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return errors.New("the tar is cut short; copy it again")
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return fmt.Errorf("the tar is damaged after byte %d (%w); copy it again", end, err)
		}
		if end, ended = offset, false; isWhole(header) {
			if header.Size > 1<<60 {
				return fmt.Errorf("the tar is damaged after byte %d; copy it again", end)
			}
			end += header.Size
		}
		key, extension, ok := splitName(header.Name)
		if !ok || header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := visit(member{header, key, extension, offset}); err != nil {
			return err
		}
	}
}

func isBlank(b []byte) bool { return bytes.Count(b, []byte{0}) == block }

// isWhole reports whether a member's content follows its header as it is.
func isWhole(h *tar.Header) bool {
	for name := range h.PAXRecords {
		if strings.HasPrefix(name, "GNU.sparse.") {
			return false
		}
	}
	return h.Typeflag == tar.TypeReg || h.Typeflag == tar.TypeCont
}
