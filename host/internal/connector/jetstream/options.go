package jetstream

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// SourceOptions describe a stream to read through a durable consumer.
type SourceOptions struct {
	Server
	Stream   string          `json:"stream" strict:"required" doc:"The stream, which must exist."`
	Subjects []string        `json:"subject,omitempty" strict:"oneOrList" doc:"The subjects to read, which may have wildcards. Default: all."`
	Consumer string          `json:"consumer,omitempty" doc:"The durable consumer that holds the application's position. It is created if need be. Default: weir-NAME."`
	Start    remote.Start    `json:"start,omitempty" doc:"Where a new consumer starts: earliest (the default), latest, or a time in RFC 3339."`
	AckWait  strict.Duration `json:"ack_wait,omitempty" doc:"How long a new consumer waits before it gives a dead shard's messages to another. Default 10s."`
	// Format comes from the key beside this connector's own.
	Format string `json:"-"`
}

// Validate implements [strict.Validator].
func (o *SourceOptions) Validate() error {
	const rule = "must be a name without spaces, dots, slashes or wildcards"
	switch {
	case o.Stream == "" || notInName.MatchString(o.Stream):
		return strict.At("stream", errors.New("stream "+rule))
	case notInName.MatchString(o.Consumer):
		return strict.At("consumer", errors.New("consumer "+rule))
	case o.AckWait != 0 && time.Duration(o.AckWait) < minAckWait:
		return strict.At("ack_wait", fmt.Errorf("ack_wait must be at least %v", minAckWait))
	}
	for i, subject := range o.Subjects {
		if !subjectFilter.MatchString(subject) {
			return strict.At("subject", strict.AtIndex(i, fmt.Errorf("%q is not a subject such as air.north or air.>", subject)))
		}
	}
	return o.Server.Validate()
}

func (o *SourceOptions) String() string {
	return strings.Join(append([]string{o.Server.String(), o.Stream}, o.Subjects...), " ")
}

// consumerName differs with the subjects, so that the sources of a union have one each.
func (o *SourceOptions) consumerName(app string) string {
	name := "weir-" + notInName.ReplaceAllString(app, "~")
	if len(o.Subjects) > 0 {
		digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(o.Subjects)), " ")))
		name += fmt.Sprintf("-%x", digest[:4])
	}
	return cmp.Or(o.Consumer, name)
}

// Leaves says what stays on the server when the application is removed.
func (o *SourceOptions) Leaves(app string) string {
	return fmt.Sprintf("JetStream keeps its position in the consumer %s, from which it would go on if deployed again; "+
		"to delete that, run: nats --server %s consumer rm %s %s",
		o.consumerName(app), remote.ShellWord(o.URL[0]), remote.ShellWord(o.Stream), remote.ShellWord(o.consumerName(app)))
}
