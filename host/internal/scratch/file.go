package scratch

import "os"

// file grows at its end. It is made by the first append, and has no name where the system allows that.
type file struct {
	dir   string
	open  *os.File
	size  int
	named bool
}

// append adds all of data, or none.
func (f *file) append(data []byte) (err error) {
	if f.open == nil {
		f.open, err = os.CreateTemp(f.dir, "weir-scratch-")
		if err != nil {
			return err
		}
		f.named = os.Remove(f.open.Name()) != nil
	}
	if _, err := f.open.WriteAt(data, int64(f.size)); err != nil {
		return err
	}
	f.size += len(data)
	return nil
}

func (f *file) readAll() ([]byte, error) {
	data := make([]byte, f.size)
	_, err := f.open.ReadAt(data, 0)
	return data, err
}

func (f *file) close() {
	if f.open == nil {
		return
	}
	_ = f.open.Close() // Its content is no longer wanted.
	if f.named {
		_ = os.Remove(f.open.Name())
	}
	f.open = nil
}
