package sandbox

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// Log is a line that a guest logged or printed.
type Log struct {
	Level slog.Level
	Text  string
}

// console collects, within bounds, what a guest says.
type console struct {
	logs    []Log
	dropped int
	partial [stderr + 1][]byte // each stream's unfinished line

	// Of the current call:
	failure     string // what was given to fail
	lastError   string // the last line on stderr that was logged
	crash       []byte // stderr, from the line that announced a crash
	beforeCrash consoleMark
}

type consoleMark struct{ logs, dropped int }

// crashSigns are how Go, Rust and C announce a crash on stderr.
var crashSigns = [][]byte{[]byte("panic: "), []byte("fatal error: "), []byte(" panicked at "), []byte("Assertion failed: ")}

func (c *console) mark() consoleMark { return consoleMark{len(c.logs), c.dropped} }

func (c *console) rewind(to consoleMark) { c.logs, c.dropped = c.logs[:to.logs], to.dropped }

func (c *console) beginCall() { c.failure, c.lastError, c.crash = "", "", nil }

func (c *console) endCall() {
	for fd := uint32(stdout); fd <= stderr; fd++ {
		if len(c.partial[fd]) > 0 {
			c.endLine(fd)
		}
	}
}

func (c *console) log(level slog.Level, text []byte) (kept string) {
	if len(c.logs) >= maxLogs {
		c.dropped++
		return ""
	}
	kept = clip(text, maxText)
	c.logs = append(c.logs, Log{level, kept})
	return kept
}

func (c *console) fail(reason []byte) { c.failure = clip(reason, maxCrash) }

func (c *console) write(fd uint32, text []byte) {
	for len(text) > 0 {
		line, rest, ended := bytes.Cut(text, []byte("\n"))
		room := maxText + 1 - len(c.partial[fd]) // one more, for clip to notice
		c.partial[fd] = append(c.partial[fd], line[:min(len(line), room)]...)
		if text = rest; ended {
			c.endLine(fd)
		}
	}
}

func (c *console) endLine(fd uint32) {
	line := c.partial[fd]
	c.partial[fd] = line[:0]
	if fd == stdout {
		c.log(slog.LevelInfo, line)
		return
	}
	if c.crash == nil && slices.ContainsFunc(crashSigns, func(sign []byte) bool { return bytes.Contains(line, sign) }) {
		c.crash, c.beforeCrash = []byte{}, c.mark()
	}
	if c.crash != nil && len(c.crash) <= maxCrash {
		c.crash = append(append(c.crash, line...), '\n')
	}
	if len(line) > 0 {
		c.lastError = c.log(slog.LevelWarn, line)
	}
}

// lastWords returns the guest's own account of a failed call, and takes it out of the logs.
func (c *console) lastWords() (reason, stack string) {
	if c.crash != nil {
		c.rewind(c.beforeCrash)
		reason, stack = splitStack(clip(c.crash, maxCrash))
	}
	if c.failure != "" {
		reason, stack = splitStack(c.failure)
	}
	return clip([]byte(reason), maxText), stack
}

// splitStack separates a message from the first of the goroutine stacks that Go prints after it, the one that failed.
func splitStack(text string) (message, stack string) {
	at := strings.Index(text, "\ngoroutine ")
	if at < 0 {
		at = len(text)
	}
	message, _, _ = strings.Cut(text[:at], "\nruntime stack:")
	stack, _, _ = strings.Cut(strings.TrimSpace(text[at:]), "\n\ngoroutine ")
	return strings.TrimSpace(message), stack
}

// take returns the logs and starts afresh.
func (c *console) take() []Log {
	logs := c.logs
	if c.dropped > 0 {
		logs = append(logs, Log{slog.LevelWarn, fmt.Sprintf("%d more lines were dropped: a batch may log %d", c.dropped, maxLogs)})
	}
	c.logs, c.dropped = nil, 0
	return logs
}

// clip copies a guest's text as valid UTF-8, cut to about limit bytes.
func clip(text []byte, limit int) string {
	if len(text) > limit {
		return strings.ToValidUTF8(string(text[:limit]), "") + "…"
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}
