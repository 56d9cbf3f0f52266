//go:build !amd64

package kernel

// Only amd64 has wide permutes, gathers and stores that bypass the caches.

type permutes struct{}

func newPermutes(*axis) permutes { return permutes{} }
func (permutes) size() int       { return 0 }

func gatherRowFast(_, _ []float32, _ *axis) int { return 0 }
func streamFast(_, _ []byte) int                { return 0 }
func canStream() bool                           { return false }
func fence()                                    {}

func splitWeights(*axis) []int8 { return nil }
