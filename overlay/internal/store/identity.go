package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/mesh"
)

// Format is the version of the folder as a whole, with all that the overlay's user keeps in it.
// A folder of format 1 differs only in that number, which keeps out the programs that would misread today's content.
const Format = 2

// Identity says whose a folder is.
type Identity struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	Token   string `json:"token_fingerprint"`
	Boot    uint64 `json:"boot"`
	// Admitted is set once the log holds something, so that a lost log is not taken for a new folder.
	Admitted bool `json:"admitted"`
	// Recover asks the next start to make this host the only voter.
	Recover  bool   `json:"recover,omitempty"`
	Checksum uint32 `json:"checksum"`
}

func (id Identity) sum() uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%q %q %q %q %d %t %t",
		id.Name, id.ID, id.Cluster, id.Token, id.Boot, id.Admitted, id.Recover))
}

// readIdentity returns the zero Identity if there is no file.
func readIdentity(path string) (Identity, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Identity{}, nil
	} else if err != nil {
		return Identity{}, err
	}
	var id Identity
	err = json.Unmarshal(data, &id)
	switch {
	case id.Format > Format:
		return Identity{}, fmt.Errorf("%s: %w: the folder has format %d and this program reads %d",
			path, fault.ErrVersion, id.Format, Format)
	case err != nil:
		return Identity{}, damaged(path, err)
	case id.Format < 1 || id.Checksum != id.sum():
		return Identity{}, damaged(path, errChecksum)
	}
	return id, nil
}

// Identity returns what was last saved, which is zero in a new folder.
func (s *Store) Identity() Identity { return s.identity }

// SaveIdentity replaces the identity.
func (s *Store) SaveIdentity(id Identity) error {
	id.Format = Format
	id.Checksum = id.sum()
	if err := saveJSON(s, identityFile, id); err != nil {
		return err
	}
	s.identity = id
	return nil
}

// Peers returns the addresses that were last saved. They are hints, and the log holds them too,
// so an unreadable file counts as an empty one.
func (s *Store) Peers() []mesh.Peer {
	if s.dir == "" {
		return nil
	}
	var peers []mesh.Peer
	if data, err := os.ReadFile(s.path(peersFile)); err != nil || json.Unmarshal(data, &peers) != nil {
		return nil
	}
	return peers
}

// SavePeers replaces the addresses.
func (s *Store) SavePeers(peers []mesh.Peer) error { return saveJSON(s, peersFile, peers) }

func saveJSON[T Identity | []mesh.Peer](s *Store, name string, value T) error {
	if s.dir == "" {
		return nil
	}
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(s.path(name), append(data, '\n'))
}

// Exists reports whether dir has an identity.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, identityFile))
	return dir != "" && !errors.Is(err, fs.ErrNotExist)
}
