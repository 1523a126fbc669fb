//go:build unix

package sandbox

import "golang.org/x/sys/unix"

// Beyond smallMemory a guest gets huge pages, where the system has them. In a
// large table, finding the page otherwise takes longer than fetching from it.
const smallMemory, hugePage = 16 << 20, 2 << 20

// region is address space outside Go's heap. Only the pages that a guest
// touches are resident, growth copies nothing, and release is immediate.
type region struct{ mapping []byte }

func (r *region) reserve(limit int64) (err error) {
	r.mapping, err = unix.Mmap(-1, 0, int(max(limit, pageSize)), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil && len(r.mapping) > smallMemory {
		preferHugePages(r.mapping[smallMemory:])
	}
	return err
}

// extend makes the first size bytes usable, of which used already are.
func (r *region) extend(used, size int) ([]byte, error) {
	if size > used {
		end := size
		if size > smallMemory { // a huge page needs all of its range to be usable
			end = min(size+hugePage, len(r.mapping))
		}
		if err := unix.Mprotect(r.mapping[used:end], unix.PROT_READ|unix.PROT_WRITE); err != nil {
			return nil, err
		}
	}
	return r.mapping[:size:size], nil
}

func (r *region) release() {
	_ = unix.Munmap(r.mapping) // fails only for what is not a mapping
	r.mapping = nil
}
