package ingress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/status"
)

const (
	// recentRejects are kept for reports, each cut to recentBytes.
	recentRejects, recentBytes = 20, 1024
	// loggedRejects of each step are also logged.
	loggedRejects = 3
)

// rejects is the file of records set aside. It commits as a file sink does.
type rejects struct {
	path string
	// named says that the application chose the path.
	named bool
	file  *os.File // nil until there is something to write
	size  int64
	// base is the size that a named file had when it was named. What it held then is never cut.
	base   int64
	recent []status.Rejection
	// stuck says that the last write failed.
	stuck bool
}

type rejectsMark struct {
	Path string `json:"path,omitempty"`
	Size int64  `json:"size"`
}

func (r *rejects) mark() rejectsMark {
	if r.size == 0 && !r.named {
		return rejectsMark{}
	}
	return rejectsMark{Path: r.path, Size: r.size}
}

// name changes to the file that the application names, if it names one.
func (r *rejects) name(path string) {
	if r.named = path != ""; r.named && path != r.path {
		r.close()
		r.path = path
		r.base = sizeOf(path)
		r.size = r.base
	}
}

// sizeOf returns 0 for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// device reports whether the path is one such as /dev/stderr, which may lead to a file that is not ours to cut.
func (r *rejects) device() bool {
	return strings.HasPrefix(r.path, "/dev/") && !strings.HasPrefix(r.path, "/dev/shm/")
}

// rewind forgets what was written after the mark. A file that its user has removed or emptied starts again.
func (r *rejects) rewind(mark rejectsMark) error {
	if r.named && mark.Path != r.path {
		mark = rejectsMark{Size: r.base}
	}
	written := r.size > 0 || mark.Size > 0
	if r.size, r.recent = mark.Size, nil; mark.Path != "" {
		r.path = mark.Path
	}
	if !written || r.device() {
		return nil
	}
	info, err := os.Stat(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		r.size = 0
		return nil
	} else if err != nil || !info.Mode().IsRegular() {
		return err
	}
	r.size = min(r.size, info.Size())
	return os.Truncate(r.path, r.size)
}

func (r *rejects) write(rejections []status.Rejection) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, rejection := range rejections {
		if err := encoder.Encode(rejection); err != nil {
			return err
		}
	}
	if err := r.open(); err != nil {
		return err
	}
	if _, err := r.file.Write(lines.Bytes()); err != nil {
		if !r.device() {
			_ = r.file.Truncate(r.size) // The write is repeated whole.
		}
		return err
	}
	r.size += int64(lines.Len())
	for _, rejection := range rejections[max(0, len(rejections)-recentRejects):] {
		rejection.Record = strings.ToValidUTF8(strings.Clone(rejection.Record[:min(len(rejection.Record), recentBytes)]), "")
		rejection.RecordBase64, rejection.Stack = bytes.Clone(rejection.RecordBase64[:min(len(rejection.RecordBase64), recentBytes)]), ""
		r.recent = append(r.recent[max(0, len(r.recent)+1-recentRejects):], rejection)
	}
	return nil
}

func (r *rejects) open() (err error) {
	if r.file != nil {
		held, _ := r.file.Stat()
		if listed, _ := os.Stat(r.path); r.device() || os.SameFile(held, listed) {
			return nil
		}
		r.close() // Its user has removed or renamed it.
	}
	r.size = sizeOf(r.path)
	if err = os.MkdirAll(filepath.Dir(r.path), 0o750); err == nil {
		r.file, err = os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	return err
}

func (r *rejects) close() {
	if r.file != nil {
		_ = r.file.Close() // It has no buffer.
		r.file = nil
	}
}

func syncRejects(file *os.File) error {
	if file == nil {
		return nil
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = file.Sync()
	}
	if errors.Is(err, os.ErrClosed) {
		return nil // Another file has taken its place.
	}
	return err
}

// setAside writes a delivered batch's rejected records. If it cannot, the batch must wait.
func (in *Ingress) setAside(f *flight, trail []message.Visit) bool {
	var rejections []status.Rejection
	var who []string
	for _, s := range f.spans {
		for _, r := range s.rejected {
			rejections = append(rejections, rejection("source", s.place.Name, s.place.Unit, r.Position, message.Rejected{Bytes: r.Bytes, Reason: r.Reason}))
			who = append(who, "the source")
		}
	}
	for _, visit := range trail {
		if len(visit.Rejected) == 0 {
			continue
		}
		stage, described := in.d.Steps[visit.Step].Service, in.d.Describe(visit.Step)
		if stage == "" {
			stage = "sink"
		}
		for _, r := range visit.Rejected {
			place, position := f.locate(r.Origin)
			rejections, who = append(rejections, rejection(stage, place.Name, place.Unit, position, r)), append(who, described)
		}
	}
	if len(rejections) == 0 {
		return true
	}
	err := in.ledger.rejects.write(rejections)
	switch in.ledger.rejects.stuck = err != nil; {
	case err == nil:
		in.logRejections(rejections, who)
	case in.Env.Patient:
		in.wait(fmt.Sprintf("room to set records aside: %v", err))
	default:
		in.fail(fmt.Errorf("setting records aside: %w; name another file with `rejected`", err))
	}
	return err == nil
}

func rejection(stage, source, unit string, position int64, r message.Rejected) status.Rejection {
	out := status.Rejection{Version: status.Version, Stage: stage, Source: source, Unit: unit, Position: position, Reason: r.Reason, Stack: r.Stack}
	if utf8.Valid(r.Bytes) {
		out.Record = string(r.Bytes)
	} else {
		out.RecordBase64 = r.Bytes
	}
	return out
}

func (in *Ingress) logRejections(rejections []status.Rejection, who []string) {
	l := &in.ledger
	for i, r := range rejections {
		if l.logged[who[i]]++; l.logged[who[i]] > loggedRejects {
			continue
		}
		text := who[i] + " set aside a record"
		if r.Unit == "line" {
			text += fmt.Sprintf(" from %s:%d", r.Source, r.Position)
		} else if r.Source != "" {
			text += fmt.Sprintf(" from %s, %s %d", r.Source, r.Unit, r.Position)
		}
		if text += ": " + r.Reason; r.Stack != "" && l.logged[who[i]] == 1 {
			text += "\n" + strings.TrimRight(r.Stack, "\n")
		}
		in.Log.Printf(slog.LevelWarn, "%s", text)
	}
	l.warnOnce(in.Log, "rejected", "records that are set aside go to %s", l.rejects.path)
}
