package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
)

const (
	// extraCopies is how many other hosts are given a new blob.
	extraCopies = 2
	// offerTimeout is how long a host has to say whether it needs a copy, before the next one is asked.
	offerTimeout = 2 * time.Second
	// A copy is given up after copyTimeout, and a second more for each slowestRate bytes.
	copyTimeout = 5 * time.Second
	slowestRate = 16 << 10

	methodHas    = "overlay.blob.has"
	methodGet    = "overlay.blob.get"
	methodKeep   = "overlay.blob.keep"
	methodSpread = "overlay.blob.spread"
)

// Exchange is one host's blobs and its way to the others'.
type Exchange struct {
	shelf    *shelf
	endpoint *mesh.Endpoint
	others   func(onlyAlive bool) []string
	log      *slog.Logger

	mu      sync.Mutex
	getting map[string]chan struct{}
}

// Open serves the blobs in dir, or in memory if dir is empty. others lists the IDs of the other members.
func Open(dir string, endpoint *mesh.Endpoint, others func(onlyAlive bool) []string, log *slog.Logger) (*Exchange, error) {
	shelf, err := openShelf(dir)
	if err != nil {
		return nil, err
	}
	x := &Exchange{shelf: shelf, endpoint: endpoint, others: others, log: log, getting: map[string]chan struct{}{}}
	mesh.Handle(endpoint, methodHas, func(_ context.Context, hash string) (bool, error) {
		_, ok := shelf.read(hash)
		return ok, nil
	})
	mesh.Handle(endpoint, methodGet, func(_ context.Context, hash string) ([]byte, error) { return x.local(hash) })
	mesh.Handle(endpoint, methodKeep, func(_ context.Context, data []byte) (string, error) { return x.keep(data) })
	mesh.Handle(endpoint, methodSpread, func(ctx context.Context, hash string) (struct{}, error) {
		data, err := x.local(hash)
		if err == nil {
			err = x.spread(ctx, hash, data)
		}
		return struct{}{}, err
	})
	return x, nil
}

func (x *Exchange) local(hash string) ([]byte, error) {
	if data, ok := x.shelf.read(hash); ok {
		return data, nil
	}
	return nil, fault.ErrBlobNotFound
}

func (x *Exchange) keep(data []byte) (string, error) {
	if err := checkSize(int64(len(data))); err != nil {
		return "", err
	}
	hash := Hash(data)
	return hash, x.shelf.write(hash, data)
}

// Put stores a blob here and on other hosts.
func (x *Exchange) Put(ctx context.Context, data []byte) (string, error) {
	hash, err := x.keep(data)
	if err != nil {
		return "", err
	}
	return hash, x.spread(ctx, hash, data)
}

// Uploads reports whether Upload calls a method.
func Uploads(method string) bool {
	return method == methodHas || method == methodKeep || method == methodSpread
}

// Upload has the peer with the given ID do a Put. It sends the content only if the peer lacks it.
func Upload(ctx context.Context, endpoint *mesh.Endpoint, id string, data []byte) (string, error) {
	if err := checkSize(int64(len(data))); err != nil {
		return "", err
	}
	hash := Hash(data)
	has, err := mesh.Call[string, bool](ctx, endpoint, id, mesh.Control, methodHas, hash)
	if err == nil && !has {
		_, err = mesh.Call[[]byte, string](ctx, endpoint, id, mesh.Control, methodKeep, data)
	}
	if err == nil {
		_, err = mesh.Call[string, struct{}](ctx, endpoint, id, mesh.Control, methodSpread, hash)
	}
	return hash, err
}

// ranked returns the other live hosts in an order that depends only on the hash, so that a second Put and a fetch find the copies.
func (x *Exchange) ranked(hash string) []string {
	ids, ranks := x.others(true), map[string]string{}
	for _, id := range ids {
		ranks[id] = Hash([]byte(id + hash))
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(ranks[a], ranks[b]) })
	return ids
}

// spread copies a blob to live hosts. One that fails is passed over.
func (x *Exchange) spread(ctx context.Context, hash string, data []byte) error {
	candidates := x.ranked(hash)
	var (
		next    atomic.Int32
		copying sync.WaitGroup
	)
	for range extraCopies {
		copying.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(candidates); i = int(next.Add(1)) - 1 {
				err := x.offer(ctx, candidates[i], hash, data)
				if err == nil || ctx.Err() != nil || errors.Is(err, fault.ErrClosed) {
					return
				}
				peer, _ := x.endpoint.Lookup(candidates[i])
				x.log.Warn("a host did not take its copy of a blob", "peer", peer.Name, "blob", hash, "error", err)
			}
		})
	}
	copying.Wait()
	return ctx.Err()
}

func (x *Exchange) offer(ctx context.Context, id, hash string, data []byte) error {
	if has, err := x.ask(ctx, id, hash, offerTimeout); has || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout+time.Duration(len(data)/slowestRate)*time.Second)
	defer cancel()
	_, err := mesh.Call[[]byte, string](ctx, x.endpoint, id, mesh.Control, methodKeep, data)
	return err
}

func (x *Exchange) ask(ctx context.Context, id, hash string, timeout time.Duration) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return mesh.Call[string, bool](ctx, x.endpoint, id, mesh.Control, methodHas, hash)
}

// Get returns a blob, which it fetches and keeps if this host lacks it.
func (x *Exchange) Get(ctx context.Context, hash string) ([]byte, error) {
	if err := checkHash(hash); err != nil {
		return nil, err
	}
	done, err := x.alone(ctx, hash)
	if err != nil {
		return nil, err
	}
	defer done()
	if data, ok := x.shelf.read(hash); ok {
		return bytes.Clone(data), nil
	}
	data, err := x.fetch(ctx, hash)
	if err != nil {
		return nil, err
	}
	if err := x.shelf.write(hash, data); err != nil {
		x.log.Warn("a fetched blob could not be kept", "blob", hash, "error", err)
	}
	return data, nil
}

// Open is Get for a blob that is to be read in place.
func (x *Exchange) Open(ctx context.Context, hash string) (*io.SectionReader, error) {
	if content, ok := x.shelf.open(hash); ok {
		return content, nil
	}
	data, err := x.Get(ctx, hash)
	if err != nil {
		return nil, err
	}
	if content, ok := x.shelf.open(hash); ok {
		return content, nil
	}
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), nil // The disk is full.
}

// Close ends the reading of what Open has returned.
func (x *Exchange) Close() { x.shelf.close() }

// Prune drops the blobs that are not in keep and have not been wanted for grace.
func (x *Exchange) Prune(keep map[string]bool, grace time.Duration) (dropped int, err error) {
	return x.shelf.prune(keep, grace)
}
