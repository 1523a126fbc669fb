package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/host/internal/checkpoint/chunk"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/internal/statefile"
)

// Carried is a file that only grows, of which a checkpoint needs the first Size bytes on any host.
type Carried struct {
	Name, Path string
	Size       int64
}

// span is where a piece lies in a file.
type span struct {
	path          string
	start, length int64
}

func (s span) pack() (saved.Chunk, []byte, error) {
	file, err := os.Open(s.path)
	if err != nil {
		return saved.Chunk{}, nil, err
	}
	defer file.Close()
	content := make([]byte, s.length)
	if _, err := file.ReadAt(content, s.start); err != nil {
		return saved.Chunk{}, nil, err
	}
	name, packed := chunk.Pack(content)
	return name, packed, nil
}

// WriteWith is Write for a checkpoint that carries files, and returns its new Files. Those
// that it comes with are the last checkpoint's: only what has been added since is read.
func (s *Store) WriteWith(c saved.Checkpoint, carried []Carried) ([]saved.File, error) {
	before := c.Files
	c.Files = nil
	fresh := map[saved.Chunk]span{}
	for _, file := range carried {
		var pieces []saved.Piece
		if i := slices.IndexFunc(before, func(f saved.File) bool { return f.Name == file.Name }); i >= 0 {
			pieces = before[i].Pieces
		}
		pieces, err := extend(pieces, file, fresh)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
			continue // It has been deleted or emptied meanwhile.
		} else if err != nil {
			return nil, err
		}
		c.Files = append(c.Files, saved.File{Name: file.Name, Pieces: pieces})
	}
	return c.Files, s.Copy(c, func(missing []saved.Chunk, keep func(saved.Chunk, []byte) error) error {
		for _, want := range missing {
			name, packed, _ := fresh[want].pack()
			if name != want {
				return s.lost(want)
			}
			if err := keep(name, packed); err != nil {
				return err
			}
		}
		return nil
	})
}

// extend returns the pieces of a file that has grown. A piece takes in those before it that are no longer,
// so that a file has few pieces, and each byte is stored a few times at most.
func extend(pieces []saved.Piece, file Carried, fresh map[saved.Chunk]span) ([]saved.Piece, error) {
	var end int64
	for _, piece := range pieces {
		end += piece.Length
	}
	if end == file.Size {
		return pieces, nil
	}
	pieces = slices.Clone(pieces)
	if len(pieces) > 0 {
		last := pieces[len(pieces)-1]
		if name, _, _ := (span{file.Path, end - last.Length, last.Length}).pack(); end > file.Size || name != last.Chunk {
			pieces = nil // It was begun anew.
			end = 0
		}
	}
	for end < file.Size {
		next := span{file.Path, end, min(chunk.Size, file.Size-end)}
		end += next.length
		for len(pieces) > 0 {
			last := pieces[len(pieces)-1].Length
			if last >= 2*next.length || last+next.length > chunk.Size {
				break
			}
			pieces = pieces[:len(pieces)-1]
			next.start -= last
			next.length += last
		}
		name, _, err := next.pack()
		if err != nil {
			return nil, err
		}
		fresh[name] = next
		pieces = append(pieces, saved.Piece{Chunk: name, Length: next.length})
	}
	return pieces, nil
}

// Unpack writes a file of the last checkpoint to path.
func (s *Store) Unpack(file saved.File, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	for _, piece := range file.Pieces {
		if err := s.unpackPiece(piece, out); err != nil {
			return errors.Join(fmt.Errorf("restoring %s: %w", path, err), out.Close())
		}
	}
	return errors.Join(out.Sync(), out.Close(), statefile.SyncDir(filepath.Dir(path)))
}

func (s *Store) unpackPiece(piece saved.Piece, out io.Writer) error {
	packed, err := s.Read(piece.Chunk)
	if err != nil {
		return err
	}
	content, err := chunk.Unpack(packed)
	if err == nil {
		_, err = out.Write(content)
	}
	return err
}

func carriedChunks(c saved.Checkpoint) (chunks []saved.Chunk) {
	for _, file := range c.Files {
		for _, piece := range file.Pieces {
			chunks = append(chunks, piece.Chunk)
		}
	}
	return chunks
}
