//go:build !linux

package cache

import "os"

// Elsewhere Badger maps a log anew when it finishes it, which would move values under their
// readers. The budget is therefore zero, and nothing below has anything to do.
const viewsAreStable = false

const modified, closed = 1, 2

type watcher struct{}

func watch(string, func(error)) (*watcher, error) { return nil, nil }
func (*watcher) expect(int, uint32)               {}
func (*watcher) close()                           {}

func diskSpace(string) (free, total int64)          { return 0, 0 }
func allocate(*os.File, int64, int64) error         { return nil }
func startWriteback(*os.File, []byte, int64, int64) {}
func flush([]byte)                                  {}
func logMappings(string) map[string][]byte          { return nil }
func useHugePages([]byte, bool)                     {}
func populate([]byte)                               {}
func evict(*os.File, []byte, int64, int64)          {}
func inMemory(string) bool                          { return false }
func openUncached(path string) (*os.File, error)    { return os.Open(path) }
