package folder_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/folder"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

func at(path string) *folder.Config { return &folder.Config{Path: path, Labels: true} }

func TestOrderIsByTheBytesOfEachComponent(t *testing.T) {
	names := []string{"10/x.png", "2/x.png", "B/x.png", "a/10.png", "a/9.png", "a/Z.JPG", "a/b/deep.png", "a/b c.png", "a-b/x.png", "é/\xff.png"}
	l := dt.Open(t, at(dt.Tree(t, names...)))
	dt.Equal(t, "keys", dt.Keys(l), names)
	dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{0, 1, 2, 3, 3, 3, 3, 3, 4, 5})
	for i, name := range names {
		dt.Equal(t, "content", dt.Contents(t, l, i, "image"), []string{name})
	}
}

func TestAnyTreeIsListedWholeAndInOrder(t *testing.T) {
	path := rapid.StringMatching(`([ab][-0]?/){0,3}[ab][-0]?\.png`)
	for seed := range 8 {
		names := rapid.SliceOfNDistinct(path, 40, 80, rapid.ID).Example(seed)
		l := dt.Open(t, &folder.Config{Path: dt.Tree(t, names...)})
		slices.SortFunc(names, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
		dt.Equal(t, "keys", dt.Keys(l), names)
		dt.Equal(t, "sorted by Compare", slices.IsSortedFunc(names, storage.Compare), true)
	}
}

func TestLitterIsSkipped(t *testing.T) {
	l := dt.Open(t, at(dt.Tree(t, "cat/a.png", "cat/._a.png", "cat/Thumbs.db", "cat/.ipynb_checkpoints/a.png", ".git/a.png",
		"__MACOSX/cat/a.png", "README.txt", "lost+found/")))
	dt.Equal(t, "keys", dt.Keys(l), []string{"cat/a.png"})
	dt.Equal(t, "classes", l.Classes(), []string{"cat"})
}

func TestLinksAreFollowedAndLoopsSkipped(t *testing.T) {
	root := dt.Tree(t, "store/b.png", "store/dogs/c.png", "set/cat/a.png", "set/cat/b.png -> ../../store/b.png", "set/dog -> ../store/dogs",
		"set/again -> .", "set/cat/up -> ../..", "set/cat/self.png -> self.png", "store/dogs/back -> ../../set", "set/pup -> dog")
	l := dt.Open(t, at(root+"/set"))
	dt.Equal(t, "keys", dt.Keys(l), []string{"cat/a.png", "cat/b.png", "dog/c.png", "pup/c.png"})
	dt.Equal(t, "classes", l.Classes(), []string{"cat", "dog", "pup"})
	dt.Equal(t, "content", dt.Contents(t, l, 1, "image"), []string{"store/b.png"})
}

func TestDanglingLinksAndPipesAreBadSamples(t *testing.T) {
	root := dt.Tree(t, "a/gone.png -> nowhere", "a/notes.txt -> nowhere")
	dt.Must(t, unix.Mkfifo(root+"/a/pipe.png", 0o600))
	l := dt.Open(t, at(root))
	dt.Equal(t, "keys", dt.Keys(l), []string{"a/gone.png", "a/pipe.png"})
	for i, reason := range []string{"link to nothing", "not a regular file"} {
		_, err := dt.Read(t, l, i, "image", 0)
		dt.Bad(t, err, reason)
	}
}

func TestAMissingClassKeepsItsNumber(t *testing.T) {
	root := dt.Tree(t, "train/a/", "train/b/", "train/c/", "val/a/x.png", "val/c/x.png", "gap/a/x.png", "gap/b/", "gap/c/x.png")
	for _, source := range []*folder.Config{
		at(root + "/gap"),
		{Path: root + "/val", Labels: true, Classes: folder.Classes{Folder: root + "/train"}},
		{Path: root + "/val", Labels: true, Classes: folder.Classes{Names: []string{"a", "b", "c"}}},
	} {
		l := dt.Open(t, source)
		dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{0, 2})
		dt.Equal(t, "classes", l.Classes(), []string{"a", "b", "c"})
	}
}

func TestFlatFoldersHaveNoLabel(t *testing.T) {
	dt.Equal(t, "fields", dt.Names(dt.Open(t, at(dt.Tree(t, "a.png", "empty/")))), []string{"image"})
	dt.Equal(t, "fields", dt.Names(dt.Open(t, &folder.Config{Path: dt.Tree(t, "a.png", "b/c.png")})), []string{"image"})
}

func TestWhatWouldMislabelIsRefused(t *testing.T) {
	dt.Refused(t, at(dt.Tree(t, "a/x.png", "loose.png")), "loose.png lies beside class folders")
	dt.Refused(t, at(dt.Tree(t, "a -> nowhere", "b/x.png")), "/a is a link to nothing")
	dt.Refused(t, at(dt.Tree(t, "a/notes.txt")), "holds no pictures")
	dt.Refused(t, at(t.TempDir()+"/absent"), "absent does not exist")
	dt.Refused(t, at(dt.Tree(t, strings.Repeat("d/", storage.MaxDepth+1)+"x.png")), "folders deep")
	dt.Refused(t, &folder.Config{Path: dt.Tree(t, "z/x.png"), Labels: true, Classes: folder.Classes{Names: []string{"a"}}}, "/z is not among")
}

var benchFiles = flag.Int("files", 1_280_000, "the number of files that BenchmarkList makes")

// BenchmarkList lists and saves a tree with the shape of ImageNet's, from the page cache.
func BenchmarkList(b *testing.B) {
	const classes = 1000
	root := b.TempDir()
	for class := range classes {
		dir := filepath.Join(root, fmt.Sprintf("n%08d", class))
		dt.Must(b, os.Mkdir(dir, 0o700))
		for k := class; k < *benchFiles; k += classes {
			dt.Must(b, os.WriteFile(filepath.Join(dir, fmt.Sprintf("n%08d_%d.JPEG", class, k/classes)), nil, 0o600))
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		library := dataset.NewLibrary(dataset.Env{Dir: b.TempDir()})
		l, err := library.Open(b.Context(), at(root), "", nil)
		dt.Must(b, err)
		dt.Equal(b, "samples", l.Len(), *benchFiles)
		l.Close()
		library.Close()
	}
}
