package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
)

// A sink destroys only what its input can make again. This file decides what becomes of an earlier output.

// otherForm says why a sink cannot go on writing a file that is already there.
type otherForm struct{ error }

func (o SinkOptions) openRegular(ctx context.Context, env connector.Env, mark *sinkMark) (*fileOutput, error) {
	if err := env.FS.MkdirAll(filepath.Dir(o.File), 0o777); err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", o, err)
	}
	claimed, err := claim.Take(env.FS, claim.Beside(o.File), env.Writer)
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", o, err)
	}
	f := &fileOutput{
		disk: env.FS, claim: claimed, path: o.File, compression: o.compression(), patient: env.Patient, log: env.Log, faults: env.Faults}
	if env.Recovers {
		f.journal.path = journalPath(env.Dir, o.File)
	}
	if claimed != nil {
		// The journal goes with the file. One that this host kept before would be out of date if it were used again.
		f.journal.discard()
		f.journal.path = filepath.Join(claimed.Dir(), claim.Journal)
	}
	err = f.open(ctx)
	if err == nil {
		err = o.prepare(ctx, f, env, mark)
	}
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	f.journal.store()
	f.unlisten = env.Reopen.Add(f.reopen)
	return f, nil
}

func (o SinkOptions) prepare(ctx context.Context, f *fileOutput, env connector.Env, mark *sinkMark) error {
	draft, _ := draftOf(o.File)
	if mark != nil && mark.Draft {
		switch {
		case !exists(env.FS, draft) && mark.Size == 0:
			mark = nil
		case !exists(env.FS, draft): // It was published just before a crash.
		case env.Feed.Finite:
			if err := f.switchTo(ctx, draft); err != nil {
				return err
			}
		default: // The application was changed, and now has no end to wait for.
			if err := f.replaceBy(ctx, func() error { return Publish(env.FS, o.File) }); err != nil {
				return err
			}
		}
	}
	if mark != nil {
		return f.resume(ctx, *mark, env.Feed)
	}
	if err := env.FS.Remove(draft); err != nil && exists(env.FS, draft) {
		return err
	}
	switch {
	case f.size == 0:
		return nil
	case o.Append || env.Feed.Lasting && !env.KeepOld:
		return f.goOn(ctx)
	case env.KeepOld:
		return f.replaceBy(ctx, f.moveAside)
	case env.Feed.Finite:
		return f.switchTo(ctx, draft)
	}
	return f.cut(0)
}

// goOn makes sure that the first record starts a line.
func (f *fileOutput) goOn(ctx context.Context) error {
	if f.size == 0 {
		return nil
	}
	if found := compressionOf(f.file); found != f.compression {
		return otherForm{fmt.Errorf("cannot append to %s: it is %s, and the sink's output is %s", f.path, found, f.compression)}
	}
	if f.compression != plain || f.endsLine() {
		return nil
	}
	return f.append(ctx, []byte("\n"))
}

// replaceBy lets go of the file while change puts another in its place, or none.
func (f *fileOutput) replaceBy(ctx context.Context, change func() error) error {
	if err := errors.Join(f.closeFile(), change()); err != nil {
		return err
	}
	return f.open(ctx)
}

func (f *fileOutput) moveAside() error {
	_, target := draftOf(f.path)
	kept := stamped(f.disk, target, "old")
	if err := f.disk.Rename(target, kept); err != nil {
		return err
	}
	f.log.Info(fmt.Sprintf("what %s held is kept as %s", f.path, kept))
	return nil
}

// switchTo writes a draft from now on. The earlier output stays locked, and lends the draft its permissions.
func (f *fileOutput) switchTo(ctx context.Context, draft string) error {
	mode := f.info.Mode().Perm()
	f.earlier = f.file
	f.file = nil
	f.path = draft
	if err := f.open(ctx); err != nil {
		return fmt.Errorf("the new output is written beside the earlier one until it is whole: %w", err)
	}
	_ = f.disk.Chmod(draft, mode) // Not every file system has permissions.
	return nil
}

// draftOf names the file that is written while an earlier output has to stay. It is beside a link's target.
func draftOf(path string) (draft, target string) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path + ".weir-partial", path
}

// Publish puts the draft of a sink's file in its place, if there is one.
func Publish(disk allow.FS, path string) error {
	draft, target := draftOf(path)
	if !exists(disk, draft) {
		return nil
	}
	if err := disk.Rename(draft, target); err != nil {
		return err
	}
	disk.SyncDir(filepath.Dir(target))
	return nil
}

// stamped returns a free name for a file that keeps what path held.
func stamped(disk allow.FS, path, why string) string {
	for at := time.Now().UTC(); ; at = at.Add(time.Millisecond) {
		name := fmt.Sprintf("%s.%s-%s", path, why, at.Format("20060102-150405.000"))
		if _, err := disk.Lstat(name); err != nil {
			return name
		}
	}
}

func exists(disk allow.FS, path string) bool {
	_, err := disk.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, allow.ErrOutside)
}
