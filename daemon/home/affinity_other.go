//go:build !linux

package home

import "os/exec"

func startOnAllCPUs(cmd *exec.Cmd) error { return cmd.Start() }
