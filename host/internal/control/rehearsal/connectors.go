package rehearsal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"runtime"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/files"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
)

// A file or a stream is rehearsed in its own format, on a stream of this name in memory. No other connector is.
const stream = "rehearsal"

func timed(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := cpuclock.Thread()
	work()
	return cpuclock.Thread() - start
}

// formatOf is the format that a name and an option give, or "" if they leave it open.
func formatOf(file, option string) string {
	if ext := decode.Extension(file); ext == ".csv" || ext == ".tsv" {
		return cmp.Or(option, decode.CSV)
	}
	return option
}

// Sink returns the Start of a step that is a sink, or nil if it cannot be rehearsed.
func Sink(stored *deployment.Sink) func(context.Context) (Operator, error) {
	sink, err := spec.SinkOf(stored)
	if err != nil || sink.File == "" && sink.Stream == "" {
		return nil
	}
	options := sink.SinkOptions
	options.Format = formatOf(sink.File, sink.Format)
	options.Gzip = sink.Gzip || decode.Uncompressed(sink.File) != sink.File
	if options.Format == "parquet" || decode.Extension(sink.File) == ".parquet" {
		return nil
	}
	return func(ctx context.Context) (Operator, error) { return openWriter(ctx, options, io.Discard) }
}

// writer is a sink as an operator that emits nothing.
type writer struct{ sink connector.Sink }

func openWriter(ctx context.Context, options files.SinkOptions, to io.Writer) (writer, error) {
	options.File = ""
	options.Stream = stream
	sink, err := options.Open(ctx, connector.Env{Outputs: map[string]io.Writer{stream: to}, Log: slog.New(slog.DiscardHandler)}, nil)
	return writer{sink}, err
}

func (w writer) Process(ctx context.Context, in sandbox.Input, _ abi.Records) (result sandbox.Result, err error) {
	// A write to memory never blocks, and one that was given up would go on beside the caller.
	ctx = context.WithoutCancel(ctx)
	result.CPU = timed(func() {
		_, err = w.sink.Write(ctx, in.Records)
		err = errors.Join(err, w.sink.Flush(ctx))
	})
	return result, err
}

func (w writer) Close() { _ = w.sink.Close() }

// Source times the reading of the batches, written out again as the source has them. It returns nothing if it cannot.
func Source(ctx context.Context, stored deployment.Source, batches []sandbox.Input) profiler.Sums {
	source, err := spec.SourceOf(stored)
	if err != nil || source.File == "" && source.Stream == "" || source.Format == decode.Bytes {
		return profiler.Sums{}
	}
	format := formatOf(source.File, source.Format)
	if _, first, _ := batches[0].Records.Next(); format == "" && !decode.ValidJSON(first) {
		format = decode.Lines
	}
	format = cmp.Or(format, decode.JSON)
	var text bytes.Buffer
	w, err := openWriter(ctx, files.SinkOptions{Format: format, Gzip: decode.Uncompressed(source.File) != source.File}, &text)
	if err != nil {
		return profiler.Sums{}
	}
	for _, in := range batches {
		_, _ = w.Process(ctx, in, nil) // What is not written is not read.
	}
	w.Close()
	var sums profiler.Sums
	for range passes {
		sums.Add(1, read(text.Bytes(), format, int(batches[0].Header.Count)))
	}
	return sums
}

func read(text []byte, format string, limit int) profiler.Sums {
	reader := decode.NewReader(decode.Input{Reader: bytes.NewReader(text), Name: stream}, decode.Options{Format: format})
	var visits []message.Visit
	var chunk connector.Chunk
	for {
		var err error
		chunk = connector.Chunk{Records: chunk.Records[:0]}
		cpu := timed(func() { err = reader.Read(&chunk, limit) })
		if err != nil {
			return sumOf(visits)
		}
		visits = append(visits, message.Visit{In: chunk.Count, Out: chunk.Count, OutBytes: len(chunk.Records), CPU: cpu})
	}
}
