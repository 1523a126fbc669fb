//go:build unix && !linux

package sandbox

func preferHugePages([]byte) {}
