package home

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// startOnAllCPUs frees the child from the cores to which a launcher pinned one rank: it serves all ranks.
// A child inherits the affinity of the thread that forks it. The kernel still holds it to its cpuset.
func startOnAllCPUs(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var own, all unix.CPUSet
	all.Fill()
	if unix.SchedGetaffinity(0, &own) == nil && unix.SchedSetaffinity(0, &all) == nil {
		defer func() { _ = unix.SchedSetaffinity(0, &own) }()
	}
	return cmd.Start()
}
