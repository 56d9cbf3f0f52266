package dataset

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// A saved table is a series of lists of byte strings, each list and string after its length. Its id is the hash of all
// that, so the id is the checksum too, and listing unchanged files again gives the same one.
const (
	savedVersion = "shardfeed listing 1"
	savedSuffix  = ".listing"
)

// Saved tables beyond these bounds go, oldest first. Losing one costs a scan.
const (
	keepCount = 256
	keepBytes = 16 << 30
	keepAge   = 30 * 24 * time.Hour
	draftAge  = time.Hour
)

// savedPath depends on the roots, so that a daemon never loads what was listed under wider ones.
func (l *Library) savedPath(config, id string) string {
	return filepath.Join(l.files.env.Dir, hashOf(append([]string{config, id}, l.files.env.Roots...)...)+savedSuffix)
}

func (t *Table) lists() ([][][]byte, error) {
	head, err := json.Marshal(&t.head)
	lists := [][][]byte{{[]byte(savedVersion), head, t.head.extra}}
	for _, texts := range [][]string{t.head.classes, t.head.bases, t.head.reasons} {
		list := make([][]byte, len(texts))
		for k, text := range texts {
			list[k] = []byte(text)
		}
		lists = append(lists, list)
	}
	for _, chunks := range t.seal() {
		lists = append(lists, *chunks)
	}
	return lists, err
}

func writeLists(to io.Writer, lists [][][]byte, report func(string, int64)) error {
	w := bufio.NewWriterSize(to, 1<<18)
	var done int64
	for _, list := range lists {
		_, _ = w.Write(appendInts(nil, int64(len(list)))) // Flush reports any error.
		for _, chunk := range list {
			_, _ = w.Write(appendInts(nil, int64(len(chunk))))
			_, _ = w.Write(chunk)
			done += int64(len(chunk))
			report("saving the listing", done)
		}
	}
	return w.Flush()
}

// save returns the table's id. A failure to write it costs only a scan after a restart.
func (l *Library) save(t *Table, report func(string, int64)) (string, error) {
	lists, err := t.lists()
	hash := xxh3.New()
	if err = errors.Join(err, writeLists(hash, lists, report)); err != nil {
		return "", err
	}
	id := fmt.Sprintf("%x", hash.Sum128().Bytes())
	if path := l.savedPath(string(t.head.Config), id); l.files.env.Dir != "" && touch(path) != nil {
		if err := writeFile(path, lists, report); err != nil {
			l.files.env.Logger.Warn("cannot save a listing", "error", err)
		}
		prune(l.files.env.Dir)
	}
	return id, nil
}

func touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

func writeFile(path string, lists [][][]byte, report func(string, int64)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "*"+savedSuffix+".draft")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(writeLists(draft, lists, report), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

func (l *Library) load(key scanKey, report func(string, int64)) (*Table, error) {
	if l.files.env.Dir == "" {
		return nil, errors.New("listings are not saved")
	}
	path := l.savedPath(key.config, key.id)
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// The checksum comes first, so that no length in a damaged file is ever believed.
	hash := xxh3.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil, err
	}
	t := &Table{Files: l.files}
	if fmt.Sprintf("%x", hash.Sum128().Bytes()) != key.id {
		err = errors.New("its checksum is wrong")
	} else {
		err = t.readFrom(bufio.NewReaderSize(io.NewSectionReader(file, 0, info.Size()), 1<<18), report)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), os.Remove(path))
	}
	_ = touch(path) // It only delays pruning.
	return t, nil
}

func (t *Table) readFrom(r io.Reader, report func(string, int64)) (err error) {
	var done int64
	length := func() (n int64) {
		if err == nil {
			err = binary.Read(r, binary.LittleEndian, &n)
		}
		return n
	}
	list := func() [][]byte {
		chunks := make([][]byte, length())
		for k := range chunks {
			if chunks[k] = make([]byte, length()); err == nil {
				_, err = io.ReadFull(r, chunks[k])
			}
			done += int64(len(chunks[k]))
			report("loading the listing", done)
		}
		return chunks
	}
	first := list()
	if len(first) != 3 || string(first[0]) != savedVersion {
		return errors.New("another release wrote it")
	}
	if err := json.Unmarshal(first[1], &t.head); err != nil {
		return err
	}
	t.head.extra, t.columns = first[2], make([]column, len(t.head.Fields))
	for _, texts := range []*[]string{&t.head.classes, &t.head.bases, &t.head.reasons} {
		for _, text := range list() {
			*texts = append(*texts, string(text))
		}
	}
	for _, chunks := range t.seal() {
		*chunks = list()
	}
	return err
}

func prune(dir string) {
	entries, _ := os.ReadDir(dir) // What cannot be pruned now will be the next time.
	var saved []fs.FileInfo
	for _, e := range entries {
		switch info, err := e.Info(); {
		case err != nil:
		case strings.HasSuffix(e.Name(), savedSuffix):
			saved = append(saved, info)
		case strings.HasSuffix(e.Name(), savedSuffix+".draft") && time.Since(info.ModTime()) > draftAge:
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	slices.SortFunc(saved, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for k, info := range saved {
		if total += info.Size(); k > 0 && (k >= keepCount || total > keepBytes || time.Since(info.ModTime()) > keepAge) {
			_ = os.Remove(filepath.Join(dir, info.Name()))
		}
	}
}
