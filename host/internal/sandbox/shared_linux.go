package sandbox

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sharedData is one copy of a module's data, which its instances share page by page until they write to it.
// Most of it is constants, and half of the memory of a small Go operator.
type sharedData struct {
	file *os.File // nil if each instance has its own copy
	size int
}

// create reports whether the data can be shared.
func (s *sharedData) create(data []byte) bool {
	if len(data) <= pageSize {
		return false
	}
	fd, err := unix.MemfdCreate("weir-module", unix.MFD_CLOEXEC)
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), "weir-module")
	if _, err := file.Write(data); err != nil {
		_ = file.Close()
		return false
	}
	*s = sharedData{file, len(data)}
	return true
}

// mapOver replaces the copy at the start of a new instance's memory.
func (s *sharedData) mapOver(memory []byte) error {
	if s.file == nil {
		return nil
	}
	_, err := unix.MmapPtr(int(s.file.Fd()), 0, unsafe.Pointer(&memory[0]), uintptr(s.size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
	return err
}

// release lets go of the pages whose blocks a scan has just found pristine. They come back from the file when they are read.
func (s *sharedData) release(memory []byte, owners []uint16) {
	page, from := os.Getpagesize(), 0
	for at := 0; at <= s.size; at += page {
		if at < s.size && slices.Max(owners[at/blockSize:(at+page)/blockSize]) == pristine {
			continue
		}
		if from < at {
			_ = unix.Madvise(memory[from:at], unix.MADV_DONTNEED) // If it fails they only stay.
		}
		from = at + page
	}
}

func (s *sharedData) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
