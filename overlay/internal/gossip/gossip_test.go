package gossip

import (
	"bytes"
	"testing"

	"github.com/weir/weir/overlay/internal/mesh"
)

func FuzzMeta(f *testing.F) {
	f.Add(encodeMeta(mesh.Peer{Boot: 7, Addr: "127.0.0.1:7000"}))
	f.Add([]byte{1})
	f.Fuzz(func(t *testing.T, meta []byte) {
		if peer, ok := decodeMeta("id", meta); ok && !bytes.Equal(encodeMeta(peer), meta) {
			t.Fatalf("decoded %+v", peer)
		}
	})
}
