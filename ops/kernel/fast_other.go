//go:build !amd64 && !arm64

package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// With no assembly, each fast routine declines, or does none of the work, and leaves it to its twin.

func blendDownFast([]int16, int, rows, int, *axis, int, int) bool    { return false }
func blendAlongFast(rows, []int16, int, *axis, int, *lookahead) bool { return false }
func arrangeFast(arrangement, rows, rows, int, int) bool             { return false }
func addRowFast(_, _ []float32, _ float32, _ bool) int               { return 0 }
func convertFast(sample.DType, []byte, []byte, *ramp, int, bool) int { return 0 }
func prefetch(rows, int, int)                                        {}
