package files

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// errMoved means that a path no longer leads to the file that was listed.
var errMoved = errors.New("the file was moved")

// openFile opens the file that has an id, at a path where it was found.
func openFile(disk allow.FS, path string, id fileID) (*os.File, error) {
	file, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errMoved
	} else if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || idOf(info) != id {
		return nil, errors.Join(errMoved, file.Close())
	}
	return file, nil
}

// readHead returns the start of a file's content, by which it is known after it was copied or compressed.
func readHead(disk allow.FS, from listed) ([]byte, error) {
	file, err := openFile(disk, from.path, from.ID)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in := bufio.NewReaderSize(decode.Unpack(file), headBytes)
	for {
		// Each file of a log that is truncated under its writer starts with zeros.
		head, err := in.Peek(headBytes)
		zeros := len(head) - len(bytes.TrimLeft(head, "\x00"))
		if zeros == 0 {
			if errors.Is(err, io.EOF) || errors.Is(err, decode.ErrCut) {
				err = nil
			}
			return bytes.Clone(head), err
		}
		_, _ = in.Discard(zeros) // they are in the buffer
	}
}

// fingerprint stands for a head.
type fingerprint struct {
	Length int    `json:"length"`
	Sum    uint32 `json:"sum"`
}

func fingerprintOf(head []byte) fingerprint { return fingerprint{len(head), crc32.ChecksumIEEE(head)} }

// starts reports whether a head is the same, or has only grown.
func (f fingerprint) starts(head []byte) bool {
	return len(head) >= f.Length && fingerprintOf(head[:f.Length]) == f
}
