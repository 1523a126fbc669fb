// Package blob keeps content by its hash, and copies it between hosts.
package blob

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/store"
)

// MaxSize bounds a blob.
const MaxSize = 64 << 20

// Hash returns the name of a blob: its SHA-256 in hex.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// checkHash also keeps paths out of file names.
func checkHash(hash string) error {
	if len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "" {
		return fmt.Errorf("%.80q is not a SHA-256 in lower-case hex", hash)
	}
	return nil
}

func checkSize(size int64) error {
	if size > MaxSize {
		return fmt.Errorf("a blob of %d bytes is %w: the limit is %d MiB", size, fault.ErrTooLarge, MaxSize>>20)
	}
	return nil
}

// shelf holds one host's blobs, as files in dir or, with none, loose.
type shelf struct {
	dir string

	mu     sync.Mutex
	loose  map[string]loose
	views  map[string]view      // of files in dir
	wanted map[string]time.Time // when each blob was last stored, asked for or kept
}

func openShelf(dir string) (*shelf, error) {
	s := &shelf{dir: dir, loose: map[string]loose{}, views: map[string]view{}, wanted: map[string]time.Time{}}
	if dir == "" {
		return s, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	store.RemoveTemporary(dir)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if checkHash(entry.Name()) == nil {
			s.wanted[entry.Name()] = time.Now()
		}
	}
	return s, err
}

// read returns content that the caller must not change. A damaged file counts as missing.
func (s *shelf) read(hash string) ([]byte, bool) {
	s.mu.Lock()
	held, isLoose := s.loose[hash]
	_, known := s.wanted[hash]
	if known {
		s.wanted[hash] = time.Now()
	}
	s.mu.Unlock()
	if isLoose {
		return held.bytes()
	}
	if !known || s.dir == "" {
		return nil, false
	}
	path := filepath.Join(s.dir, hash)
	if info, err := os.Stat(path); err != nil || checkSize(info.Size()) != nil {
		return nil, false
	}
	data, err := os.ReadFile(path)
	return data, err == nil && Hash(data) == hash
}

func (s *shelf) write(hash string, data []byte) error {
	if _, ok := s.read(hash); ok {
		return nil
	}
	var held loose
	if s.dir == "" {
		held = newLoose(data)
	} else if err := store.WriteFile(filepath.Join(s.dir, hash), data); err != nil {
		return fmt.Errorf("store a blob: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.views, hash) // It is of a file that was replaced, and closes once its readers are gone.
	if s.dir == "" {
		s.loose[hash] = held
	}
	s.wanted[hash] = time.Now()
	return nil
}

func (s *shelf) prune(keep map[string]bool, grace time.Duration) (dropped int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for hash, wanted := range s.wanted {
		if keep[hash] {
			s.wanted[hash] = now
		} else if now.Sub(wanted) >= grace {
			if failure := s.remove(hash); failure != nil {
				err = errors.Join(err, failure)
			} else {
				dropped++
			}
		}
	}
	return dropped, err
}

func (s *shelf) remove(hash string) error {
	s.forget(hash)
	if s.dir != "" {
		if err := os.Remove(filepath.Join(s.dir, hash)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	delete(s.wanted, hash)
	return nil
}
