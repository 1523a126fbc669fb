package flow

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

// Effect is something that a flow wants done. Nothing in it is changed later.
type Effect interface{ effect() }

// Effects that are answered by one event each, however long that takes.
type (
	// Read asks a source for one chunk of at most Limit records.
	Read struct {
		Input, Limit int
		// Defer is how long the read of a pipe may be put off, to save waking for every write.
		Defer time.Duration
		// Bytes is the size of chunk to aim for.
		Bytes int
		// Dropping and Lapses are for the chunk. Sort, if set, has the rule by which its records get classes.
		Dropping float64
		Lapses   time.Time
		Sort     *deployment.Deployment
	}
	// Survey asks how the hosts are. Those in Busy hold batches, and should be pinged often.
	Survey struct{ Busy []string }
	// Prepare has a host load its steps, and restore them from a checkpoint.
	Prepare struct {
		Host       string
		Epoch      uint64
		Deployment *deployment.Deployment
		Steps      []int
		Homes      []string
		From       saved.Checkpoint
		Feed       connector.Feed
	}
	// TakeBack begins each epoch by returning the file of rejected records to a mark. It cuts short a [SetAside] that hangs.
	TakeBack struct {
		Epoch uint64
		// Named is the path that the application gives the file, if any.
		Named string
		Mark  saved.Rejects
		// Keep spares what the file has after the mark, since those records will not come again.
		Keep       bool
		Deployment *deployment.Deployment
	}
	// SetAside appends to the file of rejected records.
	SetAside struct {
		Epoch      uint64
		Rejections []status.Rejection
	}
	// Gather fetches the snapshots that homes took after a batch.
	Gather struct {
		ID        message.ID
		Snapshots []Snapshot
	}
	// Store makes the rejected records durable, and then a checkpoint.
	Store struct {
		Checkpoint saved.Checkpoint
		Deployment *deployment.Deployment
	}
	// Commit tells the sources, and the sinks that hold files back, of a checkpoint that counts.
	Commit struct {
		Checkpoint saved.Checkpoint
		Deployment *deployment.Deployment
	}
	// Reopen closes the sources, which have ended, and opens them with another revision's options.
	Reopen struct {
		Deployment *deployment.Deployment
		Positions  []saved.Position
	}
)

// Snapshot names the host that holds a stateful step's state.
type Snapshot struct {
	Step int
	Host string
}

// Effects with no answer.
type (
	// Send passes a batch or a notice to a host. A link that has no room says so with a [message.Full] notice.
	Send struct {
		To      string
		Message message.Message
	}
	// Warm has a host compile modules, so that it is quick to prepare once a plan names it.
	Warm struct {
		Host    string
		Modules []string
	}
	// StopReading has every source end early.
	StopReading struct {
		// Resumes says that they are going to be opened again at their marks.
		Resumes bool
	}
	// CancelGather hurries the answer to the [Gather] in progress.
	CancelGather struct{}
	// Log is a line for the application's log. Service is set if an operator wrote it.
	Log struct {
		Level         slog.Level
		Service, Text string
	}
	// Exit is a flow's last effect.
	Exit struct{}
)

func (Read) effect()         {}
func (Survey) effect()       {}
func (Prepare) effect()      {}
func (SetAside) effect()     {}
func (Store) effect()        {}
func (Commit) effect()       {}
func (Send) effect()         {}
func (Warm) effect()         {}
func (StopReading) effect()  {}
func (TakeBack) effect()     {}
func (CancelGather) effect() {}
func (Gather) effect()       {}
func (Reopen) effect()       {}
func (Log) effect()          {}
func (Exit) effect()         {}

// outbox gathers the outcome of one step.
type outbox struct {
	effects  []Effect
	deadline time.Time
	// mentions counts the warnings on each topic, over all steps.
	mentions map[string]int
}

func (o *outbox) reset() {
	clear(o.effects)
	o.effects = o.effects[:0]
	o.deadline = time.Time{}
}

func (o *outbox) emit(e Effect) { o.effects = append(o.effects, e) }

// reached reports whether a time has come. If not, the flow is woken then.
func (o *outbox) reached(now, at time.Time) bool {
	if !now.Before(at) {
		return true
	}
	if o.deadline.IsZero() || at.Before(o.deadline) {
		o.deadline = at
	}
	return false
}

func (o *outbox) logf(level slog.Level, format string, args ...any) {
	o.emit(Log{Level: level, Text: fmt.Sprintf(format, args...)})
}

// mention returns how often a topic has come up, this time included.
func (o *outbox) mention(topic string) int {
	if o.mentions == nil {
		o.mentions = map[string]int{}
	}
	o.mentions[topic]++
	return o.mentions[topic]
}

func (o *outbox) warnOnce(topic, format string, args ...any) {
	if o.mention(topic) == 1 {
		o.logf(slog.LevelWarn, format, args...)
	}
}
