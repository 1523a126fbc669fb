package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/filelock"
	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/sdk/field"
)

// Open starts writing. The files go back to the mark. Without one, those of earlier runs are treated as a file sink treats its file.
func (o FolderSink) Open(ctx context.Context, env connector.Env, from connector.Mark) (connector.Sink, error) {
	env.Log = cmp.Or(env.Log, slog.New(slog.DiscardHandler))
	mark, err := parseFolderMark(from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o, err)
	}
	f := &folder{FolderSink: o, env: env, parts: map[string]*part{}, unsynced: map[string]bool{}, stopRolling: func() {}}
	var paths []field.Path
	for _, name := range o.By {
		path, err := fieldpath.Parse(name)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	f.values = field.NewReader(paths...)
	f.packer, err = o.part("").compression().newPacker()
	if err != nil {
		return nil, err
	}
	if err := env.FS.MkdirAll(o.Folder, 0o777); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", o, err)
	}
	if err = explainLock(o.Folder, f.take(ctx)); err == nil && mark != nil {
		err = f.resume(*mark)
	} else if err == nil {
		err = f.begin()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.startRolling()
	return f, nil
}

// take keeps other sinks, and earlier epochs of this one, from the folder.
func (f *folder) take(ctx context.Context) (err error) {
	f.staging = staging{disk: f.env.FS, folder: f.Folder, within: f.Folder}
	dir, err := f.env.FS.Open(f.Folder)
	if err != nil {
		return err
	}
	f.locks = append(f.locks, dir)
	f.claim, err = claim.Take(f.env.FS, boardOf(f.Folder), f.env.Writer)
	if err != nil {
		return err
	}
	if f.claim == nil {
		return filelock.Lock(ctx, dir)
	}
	// A network disk locks only files.
	lock, seized, err := f.claim.Open(ctx, f.disk, filepath.Join(boardOf(f.Folder), "lock"), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	f.locks = append(f.locks, lock)
	f.seized = seized
	f.within = f.claim.Dir()
	if f.claim.Inherited {
		filelock.Try(dir) // An earlier epoch may keep it for ever.
		return nil
	}
	return filelock.Lock(ctx, dir)
}

func (f *folder) begin() error {
	keeps := f.Append || f.env.Feed.Lasting || f.env.KeepOld
	for _, left := range stagingsOf(f.env.FS, f.Folder) {
		var err error
		if keeps && !exists(f.env.FS, filepath.Join(left.root(), draftFile)) {
			err = left.finish()
		} else {
			err = f.env.FS.RemoveAll(left.root())
		}
		if err != nil {
			return err
		}
	}
	f.run = strings.Replace(time.Now().UTC().Format("20060102T150405.000"), ".", "", 1)
	// The Parquet files of a finite input wait for its end, so that all get the same types.
	f.mark = folderMark{Version: folderMarkVersion, Run: f.run, Next: 1, Draft: f.Format == parquet && f.env.Feed.Finite}
	if err := f.env.FS.Mkdir(f.root(), 0o777); err != nil {
		return err
	}
	f.unsynced[f.within] = true
	switch earlier, err := f.earlierParts(); {
	case err != nil:
		return err
	case f.Format == decode.Bytes && !keeps:
		info, err := f.env.FS.Stat(f.root())
		if err == nil {
			f.mark.Replaces = info.ModTime() // by the file system's clock
		}
		return err
	case f.Format == decode.Bytes || len(earlier) == 0 || f.Append:
		return nil
	case f.env.KeepOld:
		kept := stamped(f.env.FS, allow.RealPath(f.Folder), "old")
		f.env.Log.Info(fmt.Sprintf("what %s held is kept in %s", f.Folder, kept))
		return f.dropEarlier(kept)
	case keeps:
		return nil
	case f.env.Feed.Finite:
		f.mark.Draft = true
		f.unsynced[f.root()] = true
		return f.env.FS.WriteFile(filepath.Join(f.root(), draftFile), nil, 0o666)
	}
	return f.dropEarlier("")
}

// resume drops what was written since a mark, unless that came from a pipe.
func (f *folder) resume(mark folderMark) error {
	f.run = mark.Run
	f.mark = mark
	for _, left := range stagingsOf(f.env.FS, f.Folder) {
		if left.run != f.run || left.within == f.within {
			continue
		}
		// The sink has gained or lost its list of hosts.
		if err := f.env.FS.Rename(left.root(), f.root()); err != nil {
			return err
		}
		f.unsynced[f.within] = true
	}
	if err := f.env.FS.MkdirAll(f.root(), 0o777); err != nil {
		return err
	}
	if mark.Draft && !f.env.Feed.Finite { // The application was changed, and now has no end to wait for.
		f.mark.Draft = false
	}
	if mark.Draft != f.mark.Draft && exists(f.env.FS, filepath.Join(f.root(), draftFile)) {
		if err := errors.Join(f.dropEarlier(""), ignoreMissing(f.env.FS.Remove(filepath.Join(f.root(), draftFile)))); err != nil {
			return err
		}
	}
	if err := f.settle(&f.mark); err != nil {
		return err
	}
	open := map[int64]openPart{}
	for _, part := range mark.Open {
		open[part.Number] = part
	}
	files, err := f.list()
	for _, file := range files {
		was, isOpen := open[file.number]
		switch {
		case err != nil || !isOpen && file.number < mark.Next:
		case isPart(file.name) && isConverted(f.env.FS, f.path(file)): // It was about to come into view.
			err = f.publish(time.Time{}, file)
		case f.env.Feed.Piped && isPart(file.name):
			// The next mark takes it for complete.
			f.mark.Next = max(f.mark.Next, file.number+1)
			f.unsynced[f.path(file)] = true
			_, err = trimTorn(f.env.FS, f.path(file))
		case isOpen:
			err = f.cutBack(f.path(file), was.Size)
			f.parts[was.Dir] = f.newPart(was)
		default:
			err = f.env.FS.Remove(f.path(file))
		}
	}
	return err
}

func (f *folder) cutBack(path string, size int64) error {
	if f.seized {
		if err := f.claim.Replace(path); err != nil {
			return err
		}
	}
	return f.env.FS.Truncate(path, size)
}
