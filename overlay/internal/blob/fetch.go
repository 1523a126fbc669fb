package blob

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
)

const (
	// searchTimeout is how long a host has to say whether it holds a blob that is needed here.
	searchTimeout = 5 * time.Second
	// searchWidth hosts are asked at first, and as many more after searchPause without an answer. That doubles each time.
	searchWidth, searchPause = 1 + extraCopies, time.Second
)

// search asks hosts for one blob. Were all asked at once, a deployment would have every host call every other.
type search struct {
	*Exchange
	hash    string
	unasked []string
	answers chan answer
	pause   time.Duration
}

type answer struct {
	id  string
	has bool
	err error
}

func (s *search) askMore(ctx context.Context, count int) {
	count = min(count, len(s.unasked))
	for _, id := range s.unasked[:count] {
		go func() {
			has, err := s.ask(ctx, id, s.hash, searchTimeout)
			s.answers <- answer{id, has, err}
		}()
	}
	s.unasked = s.unasked[count:]
}

func (s *search) next(ctx context.Context) answer {
	for {
		select {
		case a := <-s.answers:
			return a
		case <-time.After(s.pause):
			s.pause *= 2
			s.askMore(ctx, searchWidth)
		}
	}
}

// alone waits until no other Get is looking for a blob, so that one download serves all.
func (x *Exchange) alone(ctx context.Context, hash string) (done func(), err error) {
	own := make(chan struct{})
	for {
		x.mu.Lock()
		other, busy := x.getting[hash]
		if !busy {
			x.getting[hash] = own
		}
		x.mu.Unlock()
		if !busy {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.getting, hash)
		close(own)
	}, nil
}

// fetch downloads from the first host that has the blob. It begins with those that a Put chooses, and ends with the dead.
func (x *Exchange) fetch(ctx context.Context, hash string) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	others := x.ranked(hash)
	for _, id := range x.others(false) {
		if !slices.Contains(others, id) {
			others = append(others, id)
		}
	}
	s := search{Exchange: x, hash: hash, unasked: others, pause: searchPause, answers: make(chan answer, len(others))}
	s.askMore(ctx, searchWidth)
	failed := 0
	for range others {
		a := s.next(ctx)
		if a.has {
			data, err := mesh.Call[string, []byte](ctx, x.endpoint, a.id, mesh.Bulk, methodGet, hash)
			if err == nil && Hash(data) == hash {
				return data, nil
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// Each miss doubles the search, so a blob that has strayed is found in a few round trips. A failure may mean a crowd.
		if a.has || a.err != nil {
			failed++
			s.askMore(ctx, 1)
		} else {
			s.askMore(ctx, 2)
		}
	}
	return nil, fmt.Errorf("%w: %s (of %d other hosts, %d did not answer)", fault.ErrBlobNotFound, hash, len(others), failed)
}
