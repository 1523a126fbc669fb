// Package order merges inputs by event time. To the ingress the result is one
// source, whose mark holds a position in each.
package order

import (
	"cmp"
	"errors"
	"time"

	"github.com/weir/weir/internal/strict"
)

const (
	defaultIdle = time.Minute
	// strayJump is how far a record must be ahead of the next in its input to be sent along with
	// that one. A wrong time would otherwise hold up its input until all others had reached it.
	strayJump = time.Hour

	// readAhead is how many bytes of an open input are held before it is no longer read.
	readAhead = 128 << 10
	// maxUnpaused is how many are held of a source that cannot be kept from reading one of its inputs.
	maxUnpaused = 64 << 20
	// heldRecords is shared among finite members, each of which reads from minRead to maxRead at a time.
	heldRecords      = 256 << 10
	minRead, maxRead = 16, 4096
	// maxOpen bounds the finite members that stay open between reads.
	maxOpen = 256
	// recordsPerPosition keeps a mark small beside its chunk, once there are more than fewMembers in it.
	recordsPerPosition, fewMembers = 8, 64
)

// Options say what to merge by.
type Options struct {
	By         string          `json:"by" strict:"required" doc:"The field that holds the event time."`
	Idle       strict.Duration `json:"idle,omitempty" doc:"An input that is caught up and silent for this long is not waited for. Default: 1m."`
	TimeLayout string          `json:"time_layout,omitempty" doc:"The form of the time, as for aggregate."`
	TimeZone   string          `json:"time_zone,omitempty" doc:"The zone of times that name none. Default: UTC."`
}

// ShorthandKey lets `order: ts` stand for `order: {by: ts}`.
func (Options) ShorthandKey() string { return "by" }

// SetDefaults implements [strict.Defaulter].
func (o *Options) SetDefaults() { o.Idle = strict.Duration(defaultIdle) }

// Validate implements [strict.Validator].
func (o *Options) Validate() error {
	if o.Idle <= 0 {
		return strict.At("idle", errors.New("idle must be above 0"))
	}
	_, err := o.newTimes()
	return err
}

func (o *Options) idle() time.Duration { return cmp.Or(time.Duration(o.Idle), defaultIdle) }
