//go:build !unix

package sandbox

// region is memory on Go's heap, which doubles as it grows.
type region struct {
	buffer []byte
	most   int
}

func (r *region) reserve(limit int64) error {
	r.buffer, r.most = []byte{}, int(limit)
	return nil
}

// extend makes the first size bytes usable, of which used already are.
func (r *region) extend(used, size int) ([]byte, error) {
	if size > len(r.buffer) {
		larger := make([]byte, max(size, min(2*used, r.most)))
		copy(larger, r.buffer[:used])
		r.buffer = larger
	}
	return r.buffer[:size:size], nil
}

func (r *region) release() { r.buffer = nil }
