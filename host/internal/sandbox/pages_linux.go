package sandbox

import "golang.org/x/sys/unix"

func preferHugePages(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // without them the guest is only slower
}
