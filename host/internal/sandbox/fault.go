package sandbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
)

type cause byte

const (
	trapped cause = iota
	hung
	outOfMemory
	flooded
	refused // the guest returned a failure
)

// fault is a call that the guest did not complete. Its instance must not be used again.
type fault struct {
	cause  cause
	reason string
	stack  string
	cursor uint32 // of a hang: as the guest had it
	exited bool
	status uint32 // with which it exited
}

func faultf(format string, args ...any) *fault { return &fault{reason: fmt.Sprintf(format, args...)} }

func hang(limit fmt.Stringer) *fault {
	return &fault{cause: hung, reason: fmt.Sprintf("timed out after %v of CPU: an endless loop, or the stage needs a higher timeout", limit)}
}

func (f *fault) Error() string { return f.reason }

// detailed is the fault with its stack, for when no rejected record carries that.
func (f *fault) detailed() string { return strings.TrimSpace(f.reason + "\n" + f.stack) }

func (f *fault) strikes() int {
	switch f.cause {
	case hung:
		return hangStrikes
	case outOfMemory, flooded:
		return exhaustStrikes
	default:
		return trapStrikes
	}
}

// interruption carries an error that is not the guest's doing out through wazero.
type interruption struct{ error }

// explain turns the error of a call into a *fault, in the guest's own words
// where it left any, or into the error that interrupted the call.
func (g *guest) explain(err error) error {
	if stop, ok := errors.AsType[interruption](err); ok {
		return stop.error
	}
	message, trace, _ := strings.Cut(err.Error(), "\nwasm stack trace:\n")
	f, ok := errors.AsType[*fault](err)
	if !ok {
		f = faultf("trapped: %s", strings.TrimPrefix(message, "wasm error: "))
	}
	if f.exited && f.status == 0 && g.facts.Command {
		return f
	}
	words, stack := g.console.lastWords()
	switch {
	case f.cause == hung || f.cause == flooded:
	case int32(g.stack.Get()) < 0:
		f.reason = "stack overflow: calls are nested too deeply, as in endless recursion"
	case g.memory.refused:
		f.cause = outOfMemory
		f.reason = fmt.Sprintf("out of memory: the stage's memory limit is %s", size(g.memory.limit))
		if words != "" {
			f.reason += " (" + words + ")"
		}
	case words != "":
		f.reason = words
	case g.console.lastError != "":
		f.reason += ", after printing: " + g.console.lastError
	}
	if f.stack = stack; stack == "" {
		f.stack = tidyTrace(trace)
	}
	return f
}

// tidyTrace drops from wazero's trace the sandbox's own frame, the indentation,
// and the dot after a module's name, which is always empty.
func tidyTrace(trace string) string {
	var frames strings.Builder
	for line := range strings.Lines(trace) {
		line = strings.TrimPrefix(line, "\t")
		if !strings.HasPrefix(line, "...") {
			line = strings.TrimPrefix(line, ".")
		}
		if !strings.HasPrefix(line, rewrite.HostModule) {
			frames.WriteString(line)
		}
	}
	return clip([]byte(frames.String()), maxCrash)
}
