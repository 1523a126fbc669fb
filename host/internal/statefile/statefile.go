// Package statefile stores versioned, checksummed files that are replaced whole or not at all.
//
// A file is the line "weir KIND VERSION", sections that are each a little-endian
// uint64 length and its bytes, and the CRC-32C of all that. The first section is JSON.
package statefile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Format is one kind of file, whose first section is a T.
type Format[T any] struct {
	Kind    string
	Version int
}

// Write replaces the file. If it fails, the old one is untouched.
func (f Format[T]) Write(path string, head T, blobs ...[]byte) error {
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = errors.Join(f.encode(file, append([][]byte{text}, blobs...)), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func (f Format[T]) encode(file io.Writer, sections [][]byte) error {
	sum := crc32.New(castagnoli)
	// A bufio.Writer keeps its first error for Flush.
	w := bufio.NewWriter(io.MultiWriter(file, sum))
	_, _ = fmt.Fprintf(w, "weir %s %d\n", f.Kind, f.Version)
	for _, section := range sections {
		_, _ = w.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(section))))
		_, _ = w.Write(section)
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return binary.Write(file, binary.LittleEndian, sum.Sum32())
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Read returns what was written. A missing file is an fs.ErrNotExist.
func (f Format[T]) Read(path string) (head T, blobs [][]byte, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return head, nil, err
	}
	sections, err := f.decode(data)
	if err == nil {
		err = json.Unmarshal(sections[0], &head)
	}
	if err != nil {
		return head, nil, fmt.Errorf("%s: %w", path, err)
	}
	return head, sections[1:], nil
}

func (f Format[T]) decode(data []byte) (sections [][]byte, err error) {
	damaged := fmt.Errorf("the %s file is damaged", f.Kind)
	line, rest, _ := bytes.Cut(data, []byte("\n"))
	var version int
	if _, err := fmt.Sscanf(string(line), "weir "+f.Kind+" %d", &version); err != nil {
		return nil, damaged
	}
	if version != f.Version {
		return nil, fmt.Errorf("the %s file has version %d, but this release of Weir reads version %d", f.Kind, version, f.Version)
	}
	end := len(data) - crc32.Size
	if len(rest) <= crc32.Size || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, damaged
	}
	for rest = rest[:len(rest)-crc32.Size]; len(rest) > 0; {
		const lengthSize = 8
		if len(rest) < lengthSize || binary.LittleEndian.Uint64(rest) > uint64(len(rest)-lengthSize) {
			return nil, damaged
		}
		end := lengthSize + binary.LittleEndian.Uint64(rest)
		sections = append(sections, rest[lengthSize:end:end])
		rest = rest[end:]
	}
	return sections, nil
}
