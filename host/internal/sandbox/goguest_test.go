package sandbox

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/sdk/abi"
)

func TestGoGuest(t *testing.T) {
	m := goGuest(t, statefulGo)
	if !m.Stateful() {
		t.Error("the module is not stateful")
	}
	o := start(t, m, Options{})
	result := process(t, o, batch("a", "refuse", "print", "sleep", "outside", "b"))
	wantTexts(t, result, "a", "1h0m0s", "true 0", "b", "batch of 6")
	if r := result.Rejected; len(r) != 1 || r[0].Origin != 1 || string(r[0].Bytes) != "refuse" || r[0].Reason != "not wanted" || r[0].Fault {
		t.Errorf("rejected %+v", r)
	}
	want := []Log{{slog.LevelInfo, "to stdout"}, {slog.LevelError, "to the log"}, {slog.LevelWarn, "to stderr"}}
	if !slices.Equal(result.Logs, want) {
		t.Errorf("logs are %v, want %v", result.Logs, want)
	}
	wantTexts(t, process(t, o, batch()), "batch of 0")

	_, err := m.Start(t.Context(), Options{Config: []byte("7")})
	if refusal, ok := errors.AsType[*ConfigError](err); !ok || refusal.Reason != "no such mode: 7" {
		t.Errorf("a bad config gave %v", err)
	}
}

// The rewriter leaves a way back into a function only where Go's runtime needs one.
func TestGoResumesAfterPanicsSwitchesAndGrowth(t *testing.T) {
	o := start(t, goGuest(t, statefulGo), Options{Timeout: time.Minute})
	wantTexts(t, process(t, o, batch("resume")), "2000 false 1 1 1 0 -1 6", "batch of 1")
}

func TestGoFaultsAreSetAsideAlone(t *testing.T) {
	for _, c := range []struct {
		verb, reason, frame string
		timeout             time.Duration
	}{
		{"panic", "panic: the guest's own words", "main.explode", time.Minute},
		{"exit", "exited with status 3", "main.misbehave", time.Minute},
		{"block", "deadlock", "", time.Minute},
		{"recurse", "stack overflow", "main.recurse", time.Minute},
		{"hog", "out of memory: the stage's memory limit is 64 MiB", "main.misbehave", time.Minute},
		{"loop", "timed out after 100ms", "main.misbehave", 100 * time.Millisecond},
		{"doze", "timed out after 100ms", "", 100 * time.Millisecond},
	} {
		for _, guest := range []*Module{goGuest(t, statelessGo), goGuest(t, statefulGo)} {
			t.Run(c.verb, func(t *testing.T) {
				options := Options{Timeout: c.timeout, Memory: 64 << 20}
				o, reference := start(t, guest, options), start(t, guest, options)
				last := "b"
				if guest.Stateful() {
					last = "count"
					process(t, o, batch("earlier"))
					process(t, reference, batch("earlier"))
				}
				result := process(t, o, batch("a", "world", c.verb, "world", last))
				wantTexts(t, result, texts(process(t, reference, batch("a", "world", "world", last)))...)
				if r := wantFault(t, result, 2, c.reason); !strings.Contains(r.Stack, c.frame) {
					t.Errorf("the stack lacks %s:\n%s", c.frame, r.Stack)
				} else if strings.Contains(r.Stack, "\ngoroutine ") {
					t.Errorf("the stack has bystanders:\n%s", r.Stack)
				}
				if len(result.Logs) > 1 {
					t.Errorf("the crash was also logged: %v", result.Logs)
				}
			})
		}
	}
}

func TestFaultInAHookIsAnError(t *testing.T) {
	o := start(t, goGuest(t, statefulGo), Options{})
	for range 2 {
		_, err := o.Process(t.Context(), batch("a", "doom"), nil)
		wantError(t, err, "at the end of a batch", "the guest's own words", "main.explode")
	}
}

func TestDefaultsAdmitTheLargestRecord(t *testing.T) {
	large := strings.Repeat("x", abi.MaxRecord)
	o := start(t, goGuest(t, statefulGo), Options{Timeout: time.Minute})
	wantTexts(t, process(t, o, batch("a", large, "b")), "a", large, "b", "batch of 3")
}

func TestStatelessBatchSurvivesAFaultInALaterPart(t *testing.T) {
	records := slices.Repeat([]string{strings.Repeat("x", 20_000)}, 400)
	o := start(t, goGuest(t, statelessGo), Options{})
	result := process(t, o, batch(slices.Concat(records, []string{"panic"}, records[:20])...))
	wantFault(t, result, 400, "own words")
	wantTexts(t, result, slices.Concat(records, records[:20], []string{"batch of 420"})...)
}

func TestStateThatOutgrowsMemoryIsAnError(t *testing.T) {
	o := start(t, goGuest(t, statefulGo), Options{Memory: 24 << 20})
	var err error
	for i := 0; i < 50 && err == nil; i++ {
		_, err = o.Process(t.Context(), batch("a", "keep"), nil)
	}
	wantError(t, err, "outgrown", "raise the stage's `memory`")
}
