package connector

import "sync"

// Read is the outcome of one read of a stream.
type Read struct {
	Data []byte
	Err  error
}

// Abandoned has, for each of a host's input streams, a read that a source began and could not wait for.
// Such a read cannot be called off, so the next source takes what it brings. The zero value is ready to use.
type Abandoned struct {
	mu    sync.Mutex
	reads map[string]<-chan Read
}

// Leave hands a read on. A nil Abandoned drops it.
func (a *Abandoned) Leave(stream string, read <-chan Read) {
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reads == nil {
		a.reads = map[string]<-chan Read{}
	}
	a.reads[stream] = read
}

// Take returns the read that was left, or nil.
func (a *Abandoned) Take(stream string) <-chan Read {
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	read := a.reads[stream]
	delete(a.reads, stream)
	return read
}
