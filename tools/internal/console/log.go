// Package console writes logs and reports for people at a terminal.
package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// Plain makes text from records and operators safe for a terminal, by escaping control characters other than line ends and tabs.
func Plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && r != '\n' && r != '\t' {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Indented is Plain with further lines indented, so that they cannot pass for messages of their own.
func Indented(text string) string { return strings.ReplaceAll(Plain(text), "\n", "\n    ") }

// NewLogger writes lines such as "warning: app: message key=value".
func NewLogger(w io.Writer, least slog.Level) *slog.Logger {
	return slog.New(handler{w: w, least: least, mu: &sync.Mutex{}})
}

type handler struct {
	w     io.Writer
	least slog.Level
	mu    *sync.Mutex
	attrs []slog.Attr
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.least }

func (h handler) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	r.AddAttrs(h.attrs...)
	r.Attrs(func(a slog.Attr) bool {
		if value := a.Value.Resolve().String(); a.Key == "app" {
			text = value + ": " + text
		} else {
			text += " " + a.Key + "=" + value
		}
		return true
	})
	if r.Level >= slog.LevelError {
		text = "error: " + text
	} else if r.Level >= slog.LevelWarn {
		text = "warning: " + text
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := fmt.Fprintln(h.w, Indented(text))
	return err
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h handler) WithGroup(string) slog.Handler { return h }
