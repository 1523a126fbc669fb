package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/weir/weir/host/internal/connector"
)

// resume returns to a mark. It cuts what the sink wrote since and will be given again, and nothing else.
func (f *fileOutput) resume(ctx context.Context, mark sinkMark, feed connector.Feed) error {
	if sum, whole := f.sum(witness(mark.Size)); !whole || sum != mark.Sum {
		if feed.Finite {
			return fmt.Errorf("cannot resume writing %s: it no longer starts with the %d bytes that it had at the checkpoint; "+
				"put the file back and deploy again, or start over with weir deploy --restart", f.path, mark.Size)
		}
		f.log.Warn(fmt.Sprintf("%s is not the file that it was at the checkpoint, so what was written since may be written again", f.path))
		return f.goOn(ctx)
	}
	if mark.Size > 0 {
		f.compression = compressionOf(f.file)
	}
	if f.size > mark.Size {
		if err := f.rewind(mark.Size, feed.Piped); err != nil {
			return fmt.Errorf("cannot resume writing %s: %w", f.path, err)
		}
	}
	return f.goOn(ctx)
}

func (f *fileOutput) rewind(mark int64, piped bool) error {
	a, trusted := f.journal.stored()
	trusted = trusted && a.From <= mark && a.Last.Start <= f.size
	end, torn := a.Last.End, false
	sum, whole := f.sum(a.Last)
	intact := whole && sum == a.Sum
	if trusted && !intact {
		// The last write was cut short or never began, or else the file has been edited.
		end = a.Last.Start
		torn = end >= mark && (f.compression != plain || !f.endsLine())
	}
	switch {
	case piped && torn:
		return f.cutKeeping(end, nil, false)
	case piped:
		return nil
	case !trusted:
		return f.cutKeeping(mark, nil, false)
	}
	var others []span
	for _, other := range a.Others {
		if other.End > mark && other.Start < end {
			others = append(others, span{max(mark, other.Start), min(end, other.End)})
		}
	}
	if end < f.size && !torn {
		others = append(others, span{max(mark, end), f.size})
	}
	if len(others) == 0 && intact {
		return f.cut(mark)
	}
	return f.cutKeeping(mark, others, intact)
}

// cutKeeping cuts the file at size, and then appends the parts that were kept. All that
// it cuts is in a copy meanwhile, which stays unless the rest is sure to be the sink's own.
func (f *fileOutput) cutKeeping(size int64, kept []span, sure bool) error {
	name := stamped(f.disk, f.path, "cut")
	spare, err := f.disk.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, f.info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(spare, span{size, f.size}.of(f.file))
	if err = errors.Join(err, spare.Sync()); err != nil {
		return errors.Join(err, spare.Close(), f.disk.Remove(name))
	}
	if err := errors.Join(f.refill(size, spare, kept), spare.Close()); err != nil {
		return fmt.Errorf("%w; what it held after the checkpoint is in %s", err, name)
	}
	if sure {
		return f.disk.Remove(name)
	}
	f.log.Warn(fmt.Sprintf("%s went back to its checkpoint; in case another program wrote some of what was cut, that is kept in %s", f.path, name))
	return nil
}

func (f *fileOutput) refill(size int64, spare io.ReaderAt, kept []span) error {
	if err := f.cut(size); err != nil {
		return err
	}
	f.journal.store()
	for _, part := range kept {
		n, err := io.Copy(f.file, span{part.Start - size, part.End - size}.of(spare))
		if err != nil {
			return err
		}
		f.journal.resize(f.size, f.size+n)
		f.size += n
	}
	return f.file.Sync()
}
