package spool

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/statefile"
)

// A spool remembers the latest maxKeys keys, each for keyLife.
const (
	maxKeys = 1 << 16
	keyLife = 24 * time.Hour
)

// ErrKeyReused means that a frame's key came before, with other content.
var ErrKeyReused = errors.New("the key was used before, for another body")

// The file of keys has one blob: for each, oldest first, the key and its time (little-endian int64 nanoseconds).
// It is written when a segment is closed. The last segment's keys are in its frames.
var keysFormat = statefile.Format[struct{}]{Kind: "spool-keys", Version: 1}

const (
	digestSize = 16
	keySize    = 2 * digestSize
)

// Key is digests of the name by which a sender knows a frame, and of the frame's content.
type Key struct{ Name, Content [digestSize]byte }

func (k Key) encode() []byte { return slices.Concat(k.Name[:], k.Content[:]) }

func decodeKey(data []byte) Key {
	return Key{[digestSize]byte(data), [digestSize]byte(data[digestSize:])}
}

type datedKey struct {
	Key
	at int64
}

// keys is those of the frames stored lately.
type keys struct {
	inOrder []datedKey
	byName  map[[digestSize]byte]datedKey
	unsaved bool
}

// has reports whether a key is known. A nil key is not.
func (k *keys) has(key *Key) (bool, error) {
	if key == nil {
		return false, nil
	}
	known, ok := k.byName[key.Name]
	switch {
	case !ok || time.Since(time.Unix(0, known.at)) > keyLife:
		return false, nil
	case known.Key != *key:
		return true, ErrKeyReused
	}
	return true, nil
}

func (k *keys) add(key Key, at time.Time) {
	if k.byName == nil {
		k.byName = map[[digestSize]byte]datedKey{}
	}
	dated := datedKey{key, at.UnixNano()}
	if k.byName[key.Name] == dated {
		return
	}
	k.byName[key.Name] = dated
	k.inOrder = append(k.inOrder, dated)
	k.unsaved = true
	for len(k.inOrder) > maxKeys || at.Sub(time.Unix(0, k.inOrder[0].at)) > keyLife {
		if oldest := k.inOrder[0]; k.byName[oldest.Name] == oldest {
			delete(k.byName, oldest.Name)
		}
		k.inOrder = k.inOrder[1:]
	}
}

func (k *keys) addFrom(frame stored) {
	for kind, entry := range frame.entries.All() {
		if kind == remarkKey {
			k.add(decodeKey(entry), frame.arrived)
		}
	}
}

func keysPath(dir string) string { return filepath.Join(dir, "keys") }

func (k *keys) save(dir string) error {
	if !k.unsaved {
		return nil
	}
	var blob []byte
	for _, key := range k.inOrder {
		blob = binary.LittleEndian.AppendUint64(append(blob, key.encode()...), uint64(key.at))
	}
	err := keysFormat.Write(keysPath(dir), struct{}{}, blob)
	k.unsaved = err != nil
	return err
}

func (k *keys) load(dir string) error {
	_, blobs, err := keysFormat.Read(keysPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for entry := range slices.Chunk(slices.Concat(blobs...), keySize+8) {
		k.add(decodeKey(entry), time.Unix(0, int64(binary.LittleEndian.Uint64(entry[keySize:]))))
	}
	k.unsaved = false
	return err
}
