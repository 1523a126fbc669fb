package overlay

import (
	"context"
	"io"
	"time"

	"github.com/weir/weir/overlay/internal/blob"
)

// PutBlob stores data on the caller, or on the host that a Client dialled, and on up to two other live hosts.
// It returns the SHA-256 in hex. Hosts that have the blob are not sent it again, so repeating a PutBlob
// is a cheap way to replace lost copies. Another host's failure to take a copy is only logged.
func PutBlob(ctx context.Context, caller Caller, data []byte) (hash string, err error) {
	hash, err = caller.putBlob(ctx, data)
	if err != nil {
		return "", err
	}
	return hash, nil
}

func (n *Node) putBlob(ctx context.Context, data []byte) (string, error) {
	return n.blobs.Put(ctx, data)
}

func (c *Client) putBlob(ctx context.Context, data []byte) (string, error) {
	return blob.Upload(ctx, c.endpoint, c.host.ID, data)
}

// Blob returns the verified content with a hash. If this host has no sound copy, it fetches one and keeps it.
func (n *Node) Blob(ctx context.Context, hash string) ([]byte, error) { return n.blobs.Get(ctx, hash) }

// OpenBlob is Blob without a copy: it reads this host's own, until that is pruned or the node closes.
func (n *Node) OpenBlob(ctx context.Context, hash string) (*io.SectionReader, error) {
	return n.blobs.Open(ctx, hash)
}

// PruneBlobs drops this host's blobs that are not in keep, once grace has passed since each was last stored,
// read or listed in keep, and since the node was made. The grace protects a blob that is stored but not yet
// named in the log.
func (n *Node) PruneBlobs(keep map[string]bool, grace time.Duration) (dropped int, err error) {
	return n.blobs.Prune(keep, grace)
}
