package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

const (
	journalVersion = 1
	// journalMarks is how many marks back the journal reaches. Only the newest may not be in a stored checkpoint.
	journalMarks = 4
)

// span is a part of a file.
type span struct {
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

func (s span) of(file io.ReaderAt) io.Reader {
	return io.NewSectionReader(file, s.Start, s.End-s.Start)
}

// account says which bytes of a file a sink wrote: all between From and Last, but for Others, and perhaps Last.
type account struct {
	Version int `json:"version"`
	// Boot names the start of the machine. The account is never synced, so it holds only within that.
	Boot   string `json:"boot"`
	From   int64  `json:"from"`
	Others []span `json:"others,omitempty"`
	// Last is the write that was begun last, and Sum its CRC-32.
	Last span   `json:"last"`
	Sum  uint32 `json:"sum"`
}

// journal stores an account before each write, so that recovery can tell the sink's lines from another program's.
type journal struct {
	// path is empty if the sink is never recovered.
	path string
	file *os.File
	account
	marks []int64
}

func journalPath(dir, file string) string {
	return filepath.Join(dir, fmt.Sprintf("sink-%.8x", sha256.Sum256([]byte(file))))
}

// bootID is empty on systems that do not tell.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
})

// begin starts on a file of that size, none of which is the sink's to cut.
func (j *journal) begin(size int64) {
	j.account = account{Version: journalVersion, Boot: bootID(), Others: []span{{0, size}}, Last: span{size, size}}
	j.marks = nil
}

// resize notes that another program has changed the file's size.
func (j *journal) resize(from, to int64) {
	switch {
	case to < from:
		j.begin(to)
	case to > from && j.path != "":
		j.Others = append(j.Others, span{from, to})
	}
}

// marked forgets what no recovery can ask about any more.
func (j *journal) marked(size int64) {
	j.marks = append(j.marks[max(0, len(j.marks)+1-journalMarks):], size)
	if len(j.marks) == journalMarks {
		j.From = j.marks[0]
		j.Others = slices.DeleteFunc(j.Others, func(s span) bool { return s.End <= j.From })
	}
}

// intend notes a write that is about to be made.
func (j *journal) intend(at int64, lines []byte) {
	if j.path != "" {
		j.Last = span{at, at + int64(len(lines))}
		j.Sum = crc32.ChecksumIEEE(lines)
		j.store()
	}
}

// store holds nothing up if it fails: without an account, recovery keeps a copy of what it cuts.
func (j *journal) store() {
	if j.path == "" {
		return
	}
	text, err := json.Marshal(j.account)
	if err == nil && j.file == nil {
		_ = os.MkdirAll(filepath.Dir(j.path), 0o700) // If this fails, so does the next line.
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err == nil {
		_, err = j.file.WriteAt(text, 0)
	}
	if err != nil {
		j.discard()
	}
}

func (j *journal) discard() {
	j.close()
	_ = os.Remove(j.path) // There may be none.
}

// stored returns the account that the sink left, and whether there is one to trust.
func (j *journal) stored() (a account, trusted bool) {
	text, err := os.ReadFile(j.path)
	if err == nil {
		// The rest of a longer account may follow.
		err = json.NewDecoder(bytes.NewReader(text)).Decode(&a)
	}
	return a, err == nil && a.Version == journalVersion && a.Boot == bootID()
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.file.Close() // It has no buffer.
		j.file = nil
	}
}
