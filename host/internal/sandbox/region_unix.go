//go:build unix

package sandbox

import "golang.org/x/sys/unix"

// region is address space outside Go's heap. Only the pages that a guest
// touches are resident, growth copies nothing, and release is immediate.
type region struct{ mapping []byte }

func (r *region) reserve(limit int64) (err error) {
	r.mapping, err = unix.Mmap(-1, 0, int(max(limit, pageSize)), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err
}

// extend makes the first size bytes usable, of which used already are.
func (r *region) extend(used, size int) ([]byte, error) {
	if size > used {
		if err := unix.Mprotect(r.mapping[used:size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
			return nil, err
		}
	}
	return r.mapping[:size:size], nil
}

func (r *region) release() {
	_ = unix.Munmap(r.mapping) // fails only for what is not a mapping
	r.mapping = nil
}
