package remote

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir/weir/internal/sleep"
)

// Start is where a source begins when the broker has no position for it: earliest, latest or a time.
type Start string

// The values of Start that are not times. The zero value means Earliest.
const (
	Earliest Start = "earliest"
	Latest   Start = "latest"
)

// Validate implements [strict.Validator].
func (s *Start) Validate() error {
	if _, isTime := s.Time(); !isTime && *s != Earliest && *s != Latest {
		return fmt.Errorf("start must be earliest, latest or a time with its zone, such as 2024-07-01T00:00:00Z, not %.64q", *s)
	}
	return nil
}

// Time returns the time that s is, if it is one.
func (s Start) Time() (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, string(s))
	return at, err == nil
}

// Await waits for a time that is still to come, for which a broker would give its present end.
func (s Start) Await(ctx context.Context, log *slog.Logger) error {
	at, _ := s.Time()
	if wait := time.Until(at); wait > 0 {
		log.Info("waiting for the time to start", "start", s, "in", wait.Round(time.Second))
		return sleep.For(ctx, wait)
	}
	return nil
}
