package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

const (
	cursorHome = "\x1b[H"
	eraseLine  = "\x1b[K"
	eraseBelow = "\x1b[J"
	// These are assumed of a terminal that does not tell its size.
	usualWidth, usualHeight = 80, 24
)

// Terminal is a screen that can be redrawn.
type Terminal struct {
	w    io.Writer
	size func() (width, height int)
}

// IsTerminal reports whether r is a keyboard.
func IsTerminal(r io.Reader) bool {
	file, ok := r.(*os.File)
	return ok && isTerminal(file)
}

func isTerminal(file *os.File) bool {
	// Fd would put a pipe into blocking mode, so only a device is asked.
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && term.IsTerminal(int(file.Fd()))
}

// TerminalOf returns nil for a file, a pipe, or a terminal that cannot be redrawn.
func TerminalOf(w io.Writer) *Terminal {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" || !isTerminal(file) || !enableEscapes(file) {
		return nil
	}
	return &Terminal{w: file, size: func() (int, int) {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 1 && height > 1 {
			return width, height
		}
		return usualWidth, usualHeight
	}}
}

// Redraw replaces the screen with as much of text as fits.
func (t *Terminal) Redraw(text string) error {
	width, height := t.size()
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if room := height - 1; len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("and %d more lines", len(lines)-room+1))
	}
	screen := []string{cursorHome}
	for _, line := range lines {
		screen = append(screen, clip(line, width-1), eraseLine, "\n")
	}
	_, err := io.WriteString(t.w, strings.Join(screen, "")+eraseBelow)
	return err
}

// clip cuts text to a number of columns. East Asian characters may take two.
func clip(text string, columns int) string {
	const firstWide = 0x2E80
	for i, r := range text {
		columns--
		if r >= firstWide {
			columns--
		}
		if columns < 0 {
			return text[:i]
		}
	}
	return text
}

// Line is a line of text that stays under whatever else is written to a terminal.
type Line struct {
	terminal *Terminal

	mu    sync.Mutex
	shown bool
	// midLine says that other output has yet to end its line.
	midLine bool
}

// NewLine returns a line that is empty.
func NewLine(t *Terminal) *Line { return &Line{terminal: t} }

// Set shows text, or erases the line if text is empty.
func (l *Line) Set(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(text)
}

func (l *Line) set(text string) {
	if l.midLine || text == "" && !l.shown {
		return
	}
	width, _ := l.terminal.size()
	fmt.Fprint(l.terminal.w, "\r"+clip(text, width-1)+eraseLine)
	l.shown = text != ""
}

// Above returns w, which writes to the same terminal, made to erase the line first. The next Set shows it again.
func (l *Line) Above(w io.Writer) io.Writer { return above{l, w} }

type above struct {
	line *Line
	w    io.Writer
}

func (a above) Write(p []byte) (int, error) {
	a.line.mu.Lock()
	defer a.line.mu.Unlock()
	if len(p) > 0 {
		a.line.set("")
		a.line.midLine = p[len(p)-1] != '\n'
	}
	return a.w.Write(p)
}
