// Package cpu chooses the instruction set that every kernel uses.
package cpu

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/cpu"
)

// Level names a set of kernels. All levels give the same bytes.
type Level uint8

// The levels. AVX512 implies AVX2, so a kernel with no AVX-512 form tests Active >= AVX2.
const (
	Generic Level = iota
	NEON
	AVX2   // with FMA, F16C and BMI2: Haswell, Zen and later
	AVX512 // with BW, DQ, VL, VBMI and VNNI: Ice Lake, Zen 4 and later
)

// String returns the level as SHARDFEED_CPU spells it.
func (l Level) String() string { return [...]string{"generic", "neon", "avx2", "avx512"}[l] }

// Active is the level in use. Change it only while no kernel runs.
var Active = Supported()[len(Supported())-1]

// Supported lists the levels that this machine can run, slowest first.
func Supported() []Level {
	levels := []Level{Generic}
	if runtime.GOARCH == "arm64" {
		return append(levels, NEON)
	}
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA || !x.HasBMI2 {
		return levels
	}
	levels = append(levels, AVX2)
	if x.HasAVX512BW && x.HasAVX512VL && x.HasAVX512DQ && x.HasAVX512VBMI && x.HasAVX512VNNI {
		levels = append(levels, AVX512)
	}
	return levels
}

// Use forces the level with the given name.
func Use(name string) error {
	for _, level := range Supported() {
		if level.String() == name {
			Active = level
			return nil
		}
	}
	return fmt.Errorf("this machine has no kernels named %q: set SHARDFEED_CPU to one of %v, or unset it", name, Supported())
}
