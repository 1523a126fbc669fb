// Package applog keeps the recent log of an application.
package applog

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/host/status"
)

const (
	// keptLines is the length of the log.
	keptLines = 1000
	// operatorLines is how many lines a second an application's operators may log.
	operatorLines = 100
)

// Log is safe for concurrent use. It copies each line to the host's log.
type Log struct {
	host *slog.Logger

	mu    sync.Mutex
	lines []status.LogLine
	// second is the current second of the operators' allowance.
	second        time.Time
	used, dropped int
}

// New returns the log of an application.
func New(host *slog.Logger, app string) *Log { return &Log{host: host.With("app", app)} }

// To returns a log that copies its lines to a logger as they are.
func To(logger *slog.Logger) *Log { return &Log{host: logger} }

// Printf adds a line.
func (l *Log) Printf(level slog.Level, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.host.Log(context.Background(), level, text)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) == keptLines {
		l.lines = l.lines[1:]
	}
	l.lines = append(l.lines, status.LogLine{Time: time.Now(), Level: strings.ToLower(level.String()), Text: text})
}

// Operator adds a line of an operator, within the allowance. A warning that is
// already in the log is left out, since every instance of a stage may give it.
func (l *Log) Operator(level slog.Level, service, text string) {
	text = service + ": " + text
	l.mu.Lock()
	repeated := level == slog.LevelWarn && slices.ContainsFunc(l.lines, func(line status.LogLine) bool { return line.Text == text })
	if time.Since(l.second) >= time.Second {
		l.second = time.Now()
		l.used = 0
		l.dropped = 0
	}
	allowed := !repeated && l.used < operatorLines
	if allowed {
		l.used++
	} else if !repeated {
		l.dropped++
	}
	firstDropped := !allowed && !repeated && l.dropped == 1
	l.mu.Unlock()
	if allowed {
		l.Printf(level, "%s", text)
	} else if firstDropped {
		l.Printf(slog.LevelWarn, "%s logs more than %d lines a second; the rest of this second's are dropped", service, operatorLines)
	}
}

// Since returns the lines after a time.
func (l *Log) Since(after time.Time) []status.LogLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := len(l.lines)
	for first > 0 && l.lines[first-1].Time.After(after) {
		first--
	}
	return slices.Clone(l.lines[first:])
}

// Logger returns a logger that writes to the log.
func (l *Log) Logger() *slog.Logger {
	return Forward(func(level slog.Level, text string) { l.Printf(level, "%s", text) })
}

// Forward returns a logger that passes each line above debug level to write, as text.
func Forward(write func(slog.Level, string)) *slog.Logger { return slog.New(forwarder{write: write}) }

type forwarder struct {
	write func(slog.Level, string)
	attrs []slog.Attr
}

func (forwarder) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (f forwarder) Handle(_ context.Context, r slog.Record) error {
	text := []string{r.Message}
	r.AddAttrs(f.attrs...)
	r.Attrs(func(a slog.Attr) bool {
		text = append(text, a.Key+"="+a.Value.Resolve().String())
		return true
	})
	f.write(r.Level, strings.Join(text, " "))
	return nil
}

func (f forwarder) WithAttrs(attrs []slog.Attr) slog.Handler {
	f.attrs = slices.Concat(f.attrs, attrs)
	return f
}

func (f forwarder) WithGroup(string) slog.Handler { return f }
