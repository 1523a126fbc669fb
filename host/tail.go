package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/host/internal/run/tap"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/sdk/abi"
)

const (
	// tailInterval separates two samples. With tap.MaxRoom it bounds what a reader costs a host.
	tailInterval = 100 * time.Millisecond
	// Between tailMemory and twice as many batches are remembered, to know one that was sent again.
	tailMemory = 1 << 14
)

// TailOptions say which records to watch.
type TailOptions struct {
	// Stage is the one whose output is wanted, counted from 1 as a report lists them. Default: what reaches the sinks.
	Stage int
	// Where is an expression, as for the filter built-in. It is applied here, to the records that were taken.
	Where string
	// Room is about the bytes that each host keeps for one sample. Default and most: 1 MiB.
	Room int
	// Longest cuts records to so many bytes. Default: they are whole.
	Longest int
	// Reader, if set, goes on from a Tail of the last ten seconds that had the same.
	Reader string
}

// Tail yields a sample of an application's records about ten times a second, until it ends or ctx does.
// The application never waits for that: what comes faster than it is taken is skipped, and counted.
func (c *Client) Tail(ctx context.Context, app string, options TailOptions) iter.Seq2[status.Sample, error] {
	return func(yield func(status.Sample, error) bool) {
		t := tailer{client: c, request: admin.TailRequest{Stage: options.Stage, Request: tap.Request{
			App: app, Reader: cmp.Or(options.Reader, rand.Text()), Room: cmp.Or(options.Room, tap.MaxRoom), Longest: options.Longest,
		}}}
		defer t.close()
		if err := t.startFilter(ctx, options.Where); err != nil {
			yield(status.Sample{}, err)
			return
		}
		for {
			sample, err := t.next(ctx)
			if !yield(sample, err) || err != nil || sample.State != status.Running {
				return
			}
			_ = sleep.For(ctx, tailInterval) // The next call says if ctx has ended.
		}
	}
}

type tailer struct {
	client           *Client
	request          admin.TailRequest
	seen, seenBefore map[tap.Place]bool
	module           *sandbox.Module
	filter           *sandbox.Operator
}

func (t *tailer) startFilter(ctx context.Context, where string) error {
	if where == "" {
		return nil
	}
	wasm, err := builtin.Module(ctx, "filter")
	if err != nil {
		return err
	}
	t.module, err = sandbox.Load(ctx, wasm)
	if err != nil {
		return err
	}
	config, _ := json.Marshal(map[string]string{"where": where}) // Strings always encode.
	t.filter, err = t.module.Start(ctx, builtin.Options("filter", sandbox.Options{Config: config}))
	return err
}

func (t *tailer) close() {
	if t.filter != nil {
		t.filter.Close()
	}
	if t.module != nil {
		t.module.Close()
	}
}

func (t *tailer) next(ctx context.Context) (status.Sample, error) {
	tailed, err := call(ctx, t.client, admin.Tail, t.request)
	if err != nil {
		return status.Sample{}, err
	}
	sample := status.Sample{Skipped: tailed.Skipped, State: tailed.State}
	for _, batch := range tailed.Batches {
		if t.seen == nil || len(t.seen) == tailMemory {
			t.seenBefore = t.seen
			t.seen = map[tap.Place]bool{}
		}
		if !t.seen[batch.Place] && !t.seenBefore[batch.Place] {
			t.seen[batch.Place] = true
			sample.Records = append(sample.Records, batch.Records...)
		}
	}
	if t.filter != nil && len(sample.Records) > 0 {
		sample.Records, err = t.passing(ctx, sample.Records)
	}
	return sample, err
}

func (t *tailer) passing(ctx context.Context, records []status.Record) (passed []status.Record, err error) {
	in := sandbox.Input{Header: abi.Header{Count: uint32(len(records)), Weight: 1, Clock: time.Now().UnixNano()}, Proven: true}
	for i, record := range records {
		in.Records = in.Records.Append(uint32(i), record.Bytes)
	}
	result, err := t.filter.Process(ctx, in, nil)
	if err != nil {
		return nil, fmt.Errorf("where: %w", err)
	}
	defer result.Recycle()
	for origin := range result.Records.All() {
		passed = append(passed, records[origin])
	}
	return passed, nil
}
