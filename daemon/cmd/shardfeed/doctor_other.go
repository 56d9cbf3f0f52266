//go:build !linux

package main

func (f *findings) disk(string, int64, bool) {
	f.warn("cache", "the cache and shared memory need Linux", "Train on Linux. Here every epoch decodes again.")
}

func (*findings) limits(int) {}
