package client

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/sdk/abi"
)

// mark is a sink's own, and how many records it had been given.
type mark struct {
	Sink    connector.Mark `json:"sink,omitempty"`
	Records int64          `json:"records"`
}

func parseMark(text []byte) (m mark) {
	_ = json.Unmarshal(text, &m) // The first opening has none.
	return m
}

// output is the sink of a step. It is opened again when the application returns to a checkpoint, as it does when it loses a host.
type output struct {
	stored *deployment.Sink

	mu     sync.Mutex
	handle uint64
	sink   connector.Sink
	cancel context.CancelFunc
	// given counts the records since the start, and written those that a sink that stays open has got.
	given, written int64
	// refused has what such a sink has set aside, by the count before each write, for a replay. marked is the count at the last mark.
	refused map[int64][]connector.Refused
	marked  int64
}

var errClosed = errors.New("the sink is closed")

func (o *output) perform(ctx context.Context, r *Run, request tether.Request, reply *tether.Reply) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if request.Op == tether.OpenSink {
		return o.open(r, request, reply)
	}
	if o.sink == nil || request.Handle != o.handle {
		return errClosed
	}
	if o.staysOpen() {
		ctx = r.ctx // A write that was given up might yet arrive.
	}
	switch request.Op {
	case tether.Write:
		reply.Refused, err = o.write(ctx, request)
	case tether.Flush:
		err = o.sink.Flush(ctx)
	case tether.Sync:
		reply.Mark, err = o.sync(ctx)
	case tether.End:
		if ender, ends := o.sink.(connector.Ender); ends {
			err = ender.End(ctx, !request.Whole)
		}
	case tether.Close:
		if o.staysOpen() {
			return o.sink.Flush(ctx) // It stays open for the next epoch.
		}
		err = o.close()
	default:
	}
	return err
}

func (o *output) sync(ctx context.Context) (_ []byte, err error) {
	// The last mark is stored by now, so no replay goes back beyond it.
	maps.DeleteFunc(o.refused, func(before int64, _ []connector.Refused) bool { return before < o.marked })
	o.marked = o.given
	at := mark{Records: o.given}
	if o.staysOpen() {
		err = o.sink.Flush(ctx)
	} else {
		at.Sink, err = o.sink.Sync(ctx)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(at)
}

func (o *output) settlement(request tether.Request) files.Settlement {
	if o.stored.Converts {
		return files.Settlement{Parquet: o.stored.Path, Whole: request.Whole}
	}
	return files.Settlement{Folder: o.stored.Path, Mark: parseMark(request.Mark).Sink, Ended: request.Ended, Whole: request.Whole}
}

// staysOpen reports whether the sink cannot take back what it was given. It then sees one run with no recovery, as a local one is.
func (o *output) staysOpen() bool {
	return o.stored.Kind == deployment.Stream || o.stored.Kind == deployment.Postgres
}

func (o *output) env(env connector.Env) connector.Env {
	env.Recovers = !o.staysOpen()
	return env
}

func (o *output) open(r *Run, request tether.Request, reply *tether.Reply) error {
	from := parseMark(request.Mark)
	o.handle = request.ID
	o.given = from.Records
	o.marked = from.Records
	if o.sink == nil || !o.staysOpen() {
		_ = o.close() // It is about to go back to the mark.
		options, err := spec.SinkOf(o.stored)
		if err != nil {
			return err
		}
		env := o.env(r.Env)
		env.Lineage = r.Deployment.Lineage(request.Index)
		env.Feed = request.Feed
		env.Partial = request.Partial
		var ctx context.Context
		ctx, o.cancel = context.WithCancel(r.ctx)
		sink, err := options.Open(ctx, env, from.Sink)
		if err != nil {
			return err
		}
		o.sink = sink
	}
	_, reply.Traces = o.sink.(connector.Tracer)
	return nil
}

func (o *output) write(ctx context.Context, request tether.Request) ([]connector.Refused, error) {
	records := abi.Records(request.Records)
	count, valid := records.Count()
	if !valid {
		return nil, errors.New("the host sent malformed records")
	}
	before := o.given
	if o.staysOpen() {
		// A replay gives the same records, so those that the sink has can be counted off.
		_, records = records.Cut(int(min(int64(count), max(0, o.written-o.given))))
	}
	o.given += int64(count)
	o.written = max(o.written, o.given)
	if tracer, traces := o.sink.(connector.Tracer); traces {
		tracer.Trace(request.Table)
	}
	refused, err := o.sink.Write(ctx, records)
	if !o.staysOpen() {
		return refused, err
	}
	if len(refused) > 0 {
		o.refused[before] = append(o.refused[before], refused...)
	}
	return o.refused[before], err
}

func (o *output) close() (err error) {
	if o.sink != nil {
		err = o.sink.Close()
	}
	if o.cancel != nil {
		o.cancel()
	}
	o.sink = nil
	return err
}
