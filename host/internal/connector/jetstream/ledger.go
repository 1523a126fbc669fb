package jetstream

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// progress is how far a reader has come in the stream made at the time Created.
type progress struct {
	Created int64 `json:"created,omitempty"`
	// Every message up to Sequence was read, or counted as lost. The server had Backlog more then.
	Sequence uint64 `json:"sequence,omitempty"`
	Backlog  int64  `json:"backlog,omitempty"`
	// Due messages are known to come after Sequence and by DueBy. Up to there they are counted, not the gaps between them.
	Due   int64  `json:"due,omitempty"`
	DueBy uint64 `json:"due_by,omitempty"`
	// Quiet is the stream's last sequence when nothing was seen waiting. The server's count can lag, so no message is skipped for it.
	Quiet uint64 `json:"quiet,omitempty"`
	// Shared takes the place of those when messages come in no fixed order.
	Shared share `json:"shared,omitzero"`
}

// share is the progress of all the readers of the consumer made at the time Created.
type share struct {
	Created int64 `json:"created"`
	// Floor is a sequence up to which all was acknowledged.
	Floor uint64 `json:"floor"`
	// Lead is the consumer's place in the stream less its deliveries. Only skipping a message raises it.
	Lead int64 `json:"lead"`
}

// gaps is what it means when a consumer skips a sequence.
type gaps int

const (
	// gapsAreLost holds if the consumer wants every message of the stream.
	gapsAreLost gaps = iota
	// gapsMayBeOthers holds if it wants only some. The server does not say what subject a deleted message had.
	gapsMayBeOthers
	// gapsAreReplaced holds if the stream keeps only the latest state of each subject.
	gapsAreReplaced
)

func gapsOf(stream jetstream.StreamConfig, consumer jetstream.ConsumerConfig) gaps {
	filters := filtersOf(consumer)
	unwanted := func(subject string) bool {
		return !slices.ContainsFunc(filters, func(filter string) bool { return covers(filter, subject) })
	}
	subjectsAreKnown := stream.Mirror == nil && len(stream.Sources) == 0 && stream.SubjectTransform == nil
	switch {
	case stream.MaxMsgsPerSubject == 1, stream.MaxMsgsPerSubject > 1 && stream.AllowRollup:
		return gapsAreReplaced
	case stream.Mirror != nil && (stream.Mirror.FilterSubject != "" || len(stream.Mirror.SubjectTransforms) > 0):
		return gapsMayBeOthers
	case len(filters) == 0, subjectsAreKnown && !slices.ContainsFunc(stream.Subjects, unwanted):
		return gapsAreLost
	}
	return gapsMayBeOthers
}

func filtersOf(consumer jetstream.ConsumerConfig) []string {
	if consumer.FilterSubject != "" {
		return []string{consumer.FilterSubject}
	}
	return slices.Sorted(slices.Values(consumer.FilterSubjects))
}

// covers reports whether a filter matches all that a subject, which may have wildcards, does.
func covers(filter, subject string) bool {
	wanted, tokens := strings.Split(filter, "."), strings.Split(subject, ".")
	for i, want := range wanted {
		switch {
		case i == len(tokens):
			return false
		case want == ">":
			return true
		case tokens[i] == ">", want != "*" && want != tokens[i]:
			return false
		}
	}
	return len(wanted) == len(tokens)
}

// ledger counts the messages that a stream deleted before they were delivered. It counts only what it can be sure of.
type ledger struct {
	progress
	gaps gaps
	lost int64
	// mayHaveOldHoles says that messages may have been deleted from the stream's middle before the reader began.
	mayHaveOldHoles bool
}

func (l *ledger) takeLost() int64 {
	lost := l.lost
	l.lost = 0
	return lost
}

// approach counts what is missing before the next message of a reader that gets them in order.
func (l *ledger) approach(sequence, backlog uint64) {
	l.skipTo(sequence - 1)
	room := max(l.DueBy+1, sequence) - sequence
	l.expectAtMost(int64(min(backlog+1, room)))
}

// receive notes the message that was approached.
func (l *ledger) receive(sequence, backlog uint64) {
	l.Sequence = max(l.Sequence, sequence)
	l.Backlog = int64(backlog)
	l.Due = max(l.Due-1, 0)
}

// skipTo notes that no more will be delivered up to a sequence. It returns how many of those skipped may or may not be lost.
func (l *ledger) skipTo(sequence uint64) (doubtful int64) {
	if sequence <= l.Sequence {
		return 0
	}
	if l.gaps == gapsMayBeOthers {
		doubtful = int64(sequence) - int64(max(l.Sequence, l.Quiet)) - l.Due
	}
	if sequence >= l.DueBy {
		l.expectAtMost(0)
		if l.gaps == gapsAreLost {
			l.lost += int64(sequence - max(l.Sequence, l.DueBy))
		}
	}
	l.Sequence = sequence
	return doubtful
}

func (l *ledger) expectAtMost(pending int64) {
	l.lost += max(l.Due-pending, 0)
	l.Due = min(l.Due, pending)
}

// view is a stream just before and just after its consumer was looked at.
type view struct {
	before, after jetstream.StreamState
	consumer      *jetstream.ConsumerInfo
}

// gone is the sequence up to which the stream holds nothing.
func gone(stream jetstream.StreamState) uint64 { return max(stream.FirstSeq, 1) - 1 }

// auditInOrder needs a view in which every delivery was received, and none is to be repeated.
func (l *ledger) auditInOrder(v view) (doubtful int64) {
	doubtful = l.skipTo(gone(v.before))
	l.Backlog = int64(v.consumer.NumPending)
	l.expectAtMost(l.Backlog)
	hasOldHoles := l.gaps == gapsAreLost && l.mayHaveOldHoles && v.after.NumDeleted > 0
	l.mayHaveOldHoles = false
	if hasOldHoles || l.gaps == gapsMayBeOthers && l.Due == 0 && l.Backlog > 0 {
		l.Due = l.Backlog
		l.DueBy = v.after.LastSeq
	}
	if l.Backlog == 0 && l.gaps == gapsMayBeOthers {
		l.Quiet = v.before.LastSeq
	}
	return doubtful
}

// auditShared counts for all readers, so only one may keep the count. A message delivered twice hides one that was lost.
func (l *ledger) auditShared(v view) (doubtful int64) {
	delivered := v.consumer.Delivered
	lead := int64(max(delivered.Stream, gone(v.before))) - int64(delivered.Consumer)
	skipped := max(lead-l.Shared.Lead, 0)
	l.Shared.Lead = lead
	isBehind := delivered.Stream < gone(v.before)
	if l.gaps == gapsAreLost && (isBehind || !l.mayHaveOldHoles) {
		l.lost += skipped
	} else if l.gaps == gapsMayBeOthers && isBehind {
		doubtful = skipped
	}
	l.mayHaveOldHoles = l.mayHaveOldHoles && v.after.NumDeleted > 0 && v.consumer.NumPending > 0
	return doubtful
}
