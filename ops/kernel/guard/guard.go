//go:build unix

// Package guard helps tests to catch assembly that reads or writes past its buffers, which the race detector cannot see.
package guard

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
)

// T is the part of testing.T and rapid.T that is needed here.
type T interface {
	Cleanup(func())
	Fatal(...any)
}

// Copy returns a copy of b that ends at an inaccessible page or, unless atEnd, starts right after one.
func Copy(t T, b []byte, atEnd bool) []byte {
	page := os.Getpagesize()
	inner := (len(b)/page + 1) * page
	all, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(all) })
	open := all[page : page+inner]
	if err := unix.Mprotect(open, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	if atEnd {
		open = open[inner-len(b):]
	}
	return open[:copy(open, b):len(b)]
}

// EachLevel calls run with each of this machine's levels active, the plain Go one first.
func EachLevel(run func(cpu.Level)) {
	defer func(was cpu.Level) { cpu.Active = was }(cpu.Active)
	for _, cpu.Active = range cpu.Supported() {
		run(cpu.Active)
	}
}
