package shm

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// freeMemory returns what this process can still take: the least that the host and each cgroup above it allow.
// File pages count as free, because the kernel drops them first.
func freeMemory(root fs.FS) int64 {
	free := int64(math.MaxInt64)
	if kib, ok := figures(root, "proc/meminfo")["MemAvailable:"]; ok {
		free = kib << 10
	}
	for line := range strings.Lines(text(root, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(parts) < 3:
		case parts[1] == "":
			free = min(free, freeInCgroup(root, "sys/fs/cgroup", parts[2], "memory.max", "anon", "shmem"))
		case slices.Contains(strings.Split(parts[1], ","), "memory"):
			free = min(free, freeInCgroup(root, "sys/fs/cgroup/memory", parts[2], "memory.limit_in_bytes", "total_rss", "total_shmem"))
		}
	}
	return free
}

func freeInCgroup(root fs.FS, mount, group, limitFile, private, shared string) int64 {
	free := int64(math.MaxInt64)
	for group = path.Join("/", group); ; group = path.Dir(group) {
		limit, err := strconv.ParseInt(strings.TrimSpace(text(root, path.Join(mount, group, limitFile))), 10, 64)
		if err == nil {
			used := figures(root, path.Join(mount, group, "memory.stat"))
			free = min(free, limit-used[private]-used[shared])
		}
		if group == "/" {
			return free
		}
	}
}

// text is empty for a file that this system lacks.
func text(root fs.FS, name string) string {
	content, _ := fs.ReadFile(root, name)
	return string(content)
}

// figures reads lines of a name and a number.
func figures(root fs.FS, name string) map[string]int64 {
	found := map[string]int64{}
	for line := range strings.Lines(text(root, name)) {
		if words := strings.Fields(line); len(words) >= 2 {
			found[words[0]], _ = strconv.ParseInt(words[1], 10, 64)
		}
	}
	return found
}
