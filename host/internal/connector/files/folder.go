package files

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/field"
)

const (
	defaultRollSize  = 128 << 20
	defaultRollEvery = time.Minute
	// maxOpenParts bounds the files that are incomplete at once. One more completes the oldest half.
	maxOpenParts = 10_000
)

// folder is a sink of many files.
type folder struct {
	FolderSink
	staging
	env   connector.Env
	locks []*os.File
	claim *claim.Claim
	// seized says that an earlier epoch may still have a staged file open.
	seized bool
	// stopRolling ends the goroutine that completes files when no record comes.
	stopRolling func()

	mu   sync.Mutex
	mark folderMark
	// parts has the open file of each partition.
	parts map[string]*part
	// unsynced has the paths written since the last mark.
	unsynced map[string]bool
	values   *field.Reader
	packer   packer
	origins  provenance.Table
	dir      []byte
	err      error
}

// Trace implements [connector.Tracer].
func (f *folder) Trace(origins provenance.Table) { f.origins = origins }

func (f *folder) Write(ctx context.Context, records abi.Records) (refused []connector.Refused, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	add := f.addLine
	if f.Format == decode.Bytes {
		add = f.addFile
	}
	for origin, record := range records.All() {
		if f.err != nil {
			break
		}
		if reason := add(ctx, origin, record); reason != "" {
			refused = append(refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
		}
	}
	return refused, f.err
}

func (f *folder) addFile(ctx context.Context, origin uint32, record []byte) (reason string) {
	input, _ := f.origins.Meta(origin, "file")
	name, reason := f.fileName(string(input), f.mark.Next)
	if reason != "" {
		return reason
	}
	file := &stagedOutput{folder: f, staged: staged{number: f.mark.Next, name: name}}
	f.mark.Next++
	f.err = file.write(ctx, record)
	if f.err == nil {
		f.err = f.completed(file.staged)
	}
	return ""
}

func (f *folder) addLine(ctx context.Context, _ uint32, record []byte) (reason string) {
	f.dir = f.dir[:0]
	if len(f.By) > 0 {
		if f.values.Read(record) != nil {
			return "not a JSON object, so it has no folder"
		}
		f.dir, reason = appendPartition(f.dir, f.By, f.values)
		if reason != "" {
			return reason
		}
	}
	p := f.parts[string(f.dir)]
	if p != nil {
		reason = p.add(record)
	} else {
		p, reason = f.beginPart(ctx, record)
	}
	if reason != "" || f.err != nil {
		return reason
	}
	p.synced = 0
	if size := int64(cmp.Or(f.Roll.Size, defaultRollSize)); len(p.lines) >= sinkBytes || p.file.size+int64(len(p.lines)) >= size {
		f.err = p.Flush(ctx)
		if f.err == nil && p.file.size >= size {
			f.err = f.complete(ctx, p)
		}
	}
	return ""
}

// beginPart opens a file for the partition in f.dir, unless its first record is set aside.
func (f *folder) beginPart(ctx context.Context, record []byte) (_ *part, reason string) {
	p := f.newPart(openPart{Dir: string(f.dir), Number: f.mark.Next, Begun: time.Now()})
	if reason := p.add(record); reason != "" {
		return nil, reason
	}
	if p.table != nil {
		f.mark.Columns = p.table.columns
	}
	f.mark.Next++
	if len(f.parts) >= maxOpenParts {
		oldest := f.sorted()[maxOpenParts/2].file.number
		f.completeAll(ctx, func(p *part) bool { return p.file.number < oldest })
	}
	f.parts[p.file.dir] = p
	return p, ""
}

func (f *folder) sorted() []*part {
	return slices.SortedFunc(maps.Values(f.parts), func(a, b *part) int { return cmp.Compare(a.file.number, b.file.number) })
}

func (f *folder) completeAll(ctx context.Context, due func(*part) bool) {
	for _, p := range f.sorted() {
		if f.err == nil && due(p) {
			f.err = f.complete(ctx, p)
		}
	}
}

func (f *folder) complete(ctx context.Context, p *part) error {
	delete(f.parts, p.file.dir)
	if err := p.Flush(ctx); err != nil {
		return err
	}
	return f.completed(p.file.staged)
}

// completed publishes a file at once if no checkpoint will come to do so.
func (f *folder) completed(file staged) error {
	if f.env.Recovers || f.mark.Draft {
		return nil
	}
	delete(f.unsynced, f.path(file))
	return f.publish(f.mark.Replaces, file)
}

func (f *folder) every() time.Duration {
	if f.Roll.Every == 0 && !f.env.Feed.Finite {
		return defaultRollEvery
	}
	return time.Duration(f.Roll.Every)
}

func (f *folder) old(p *part) bool { return f.every() > 0 && time.Since(p.begun) >= f.every() }

func (f *folder) startRolling() {
	if f.every() == 0 || f.Format == decode.Bytes || f.mark.Draft {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var rolling sync.WaitGroup
	rolling.Go(func() {
		ticker := time.NewTicker(max(minPoll, min(time.Second, f.every()/4)))
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				f.roll(ctx)
			}
		}
	})
	f.stopRolling = func() {
		cancel()
		rolling.Wait()
	}
}

// roll publishes the files that are old enough. One that no stored mark covers is left to the next checkpoint.
func (f *folder) roll(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.env.Recovers {
		f.completeAll(ctx, f.old)
		return
	}
	stored := sync.OnceValue(f.stored)
	for dir, p := range f.parts {
		if f.err == nil && f.old(p) && p.synced > 0 && p.synced <= stored() {
			delete(f.parts, dir)
			f.err = f.publish(time.Time{}, p.file.staged)
		}
	}
}

func (f *folder) Flush(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flush(ctx)
	return f.err
}

func (f *folder) flush(ctx context.Context) {
	f.err = cmp.Or(f.err, f.claim.Check())
	for _, p := range f.parts {
		if f.err == nil && len(p.lines) > 0 {
			f.err = p.Flush(ctx)
			if len(f.parts) > 1 {
				p.lines = nil // Many partitions must not each keep a buffer.
			}
		}
	}
}

// End implements [connector.Ender].
func (f *folder) End(ctx context.Context, _ bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.completeAll(ctx, func(*part) bool { return true })
	return f.err
}

func (f *folder) Sync(ctx context.Context) (connector.Mark, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flush(ctx)
	f.completeAll(ctx, f.old)
	for path := range f.unsynced {
		if f.err == nil {
			f.err = syncPath(f.env.FS, path)
		}
	}
	clear(f.unsynced)
	f.mark.Serial++
	f.mark.Open = nil
	for _, p := range f.sorted() {
		p.synced = cmp.Or(p.synced, f.mark.Serial)
		f.mark.Open = append(f.mark.Open, openPart{Dir: p.file.dir, Number: p.file.number, Size: p.file.size, Begun: p.begun})
	}
	if f.err != nil {
		return nil, f.err
	}
	return json.Marshal(f.mark)
}

// Close leaves what is incomplete to the sink's next start, or to a Settlement.
func (f *folder) Close() error {
	f.stopRolling()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = cmp.Or(f.err, errors.New("the sink is closed"))
	for _, lock := range f.locks {
		_ = lock.Close() // It was only locked.
	}
	return nil
}
