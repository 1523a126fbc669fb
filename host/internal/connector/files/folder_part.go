package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// part is an incomplete file of lines.
type part struct {
	*sink
	file  *stagedOutput
	begun time.Time
	// synced is the Serial of the first mark that covers all of it, or 0.
	synced int64
}

func (f *folder) newPart(at openPart) *part {
	options := f.part("part")
	file := &stagedOutput{folder: f, staged: staged{at.Dir, at.Number, partName(f.run, at.Number) + f.extension()}, size: at.Size}
	p := &part{sink: &sink{out: file, onlyJSON: options.Format == decode.JSON, packer: f.packer}, file: file, begun: at.Begun, synced: f.mark.Serial}
	if options.IsParquet() {
		p.takeRows(f.env.WithPartial(f.Columns))
	}
	if options.Format == decode.CSV {
		// All files get the columns of the first.
		p.table = newCSVWriter(options, f.env)
		p.table.adopt(f.mark.Columns)
		p.table.checked = p.table.headed
		p.headed = p.table.headed
	}
	return p
}

// stagedOutput opens its file for each write, since a sink may have more files than a process may hold open.
type stagedOutput struct {
	folder *folder
	staged
	size int64
}

func (s *stagedOutput) empty(context.Context) (bool, error) { return s.size == 0, nil }

func (s *stagedOutput) write(ctx context.Context, data []byte) error {
	f := s.folder
	path := f.path(s.staged)
	f.unsynced[path] = true
	for dir := filepath.Dir(path); s.size == 0 && len(dir) >= len(f.root()); dir = filepath.Dir(dir) {
		f.unsynced[dir] = true
	}
	return untilRoom(ctx, f.env.Patient, f.env.Log, f.env.Faults, func() error { return s.writeAt(path, data) })
}

func (s *stagedOutput) writeAt(path string, data []byte) error {
	flags := os.O_WRONLY
	if s.size == 0 {
		flags |= os.O_CREATE
		if err := s.folder.env.FS.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
	}
	file, err := s.folder.env.FS.OpenFile(path, flags, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, s.size)
	if err = errors.Join(err, file.Close()); err == nil {
		s.size += int64(len(data))
	}
	return err
}

func (*stagedOutput) sync(context.Context) (sinkMark, error) { return sinkMark{}, nil }
func (*stagedOutput) close() error                           { return nil }

func syncPath(disk allow.FS, path string) error {
	if info, err := disk.Stat(path); err != nil || info.IsDir() {
		disk.SyncDir(path)
		return err
	}
	file, err := disk.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
