//go:build !linux

package storage

const pinFlags = readFlags

func inodesLast(string) bool { return false }
