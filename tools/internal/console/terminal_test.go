package console

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
)

func screen(width, height int) (*Terminal, *strings.Builder) {
	var out strings.Builder
	return &Terminal{w: &out, size: func() (int, int) { return width, height }}, &out
}

func TestPipesAndDevicesAreNotRedrawn(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	null, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer null.Close()
	if TerminalOf(w) != nil || TerminalOf(null) != nil || TerminalOf(&strings.Builder{}) != nil || IsTerminal(r) {
		t.Error("something that is no terminal was taken for one")
	}
}

func TestRedrawFitsTheScreen(t *testing.T) {
	terminal, out := screen(18, 4)
	if err := terminal.Redraw("a line that is too long\n北京北京北京北京北京\nthree\nfour\n"); err != nil {
		t.Fatal(err)
	}
	if want := "\x1b[Ha line that is to\x1b[K\n北京北京北京北京\x1b[K\nand 2 more lines\x1b[K\n\x1b[J"; out.String() != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestTheLineNeverMixesWithOtherOutput(t *testing.T) {
	terminal, out := screen(80, 24)
	line := NewLine(terminal)
	other := line.Above(out)
	line.Set("10%")
	fmt.Fprint(other, "half a ")
	line.Set("20%")
	fmt.Fprint(other, "record\n")
	line.Set("30%")
	line.Set("")
	line.Set("")
	if want := "\r10%\x1b[K\r\x1b[Khalf a record\n\r30%\x1b[K\r\x1b[K"; out.String() != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestProgress(t *testing.T) {
	var p Progress
	done := status.App{State: status.Done, Read: 1000, Progress: 1}
	for i, step := range []struct {
		apps []status.App
		want string
	}{
		{nil, "starting"},
		{[]status.App{done, {State: status.Running, Read: 500, Rate: 50, Shed: 7}}, "read 1,500 at 50/s, shed 7"},
		{[]status.App{done, {State: status.Running, Read: 500, Rate: 50, Progress: 0.25}}, "[=====               ] 25% read 1,500 at 50/s"},
		{[]status.App{{State: status.Running, Read: 9, Progress: 0.5, Rejected: 2}}, "[==========          ] 50% read 9 at 0/s, 20s left, rejected 2"},
	} {
		if got := p.Describe(step.apps, time.Unix(int64(10*i), 0)); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}
