//go:build !linux

package sandbox

// sharedData does nothing here: each instance has its own copy of its module's data.
type sharedData struct{}

func (*sharedData) create([]byte) bool       { return false }
func (*sharedData) mapOver([]byte) error     { return nil }
func (*sharedData) release([]byte, []uint16) {}
func (*sharedData) close()                   {}
