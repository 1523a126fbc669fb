package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/connector/remote"
)

const (
	markVersion = 1
	// oldest stands for a partition's first offset, whatever that is when it is read.
	oldest = -1
)

// offsets holds an offset for each partition.
type offsets map[int32]int64

func (o offsets) String() string {
	var pairs []string
	for _, partition := range slices.Sorted(maps.Keys(o)) {
		pairs = append(pairs, fmt.Sprintf("%d:%d", partition, o[partition]))
	}
	return strings.Join(pairs, " ")
}

// position is a source's mark. All but Version and Next may be missing from it.
type position struct {
	Version int     `json:"kafka"`
	Next    offsets `json:"next"`
	// Topic is the id of the topic, which then had so many Partitions and a Backlog behind Next.
	Topic      string `json:"topic,omitempty"`
	Partitions int32  `json:"partitions,omitempty"`
	Backlog    int64  `json:"backlog,omitempty"`
	// First is where the application first started, under the option Start.
	First offsets      `json:"first,omitempty"`
	Start remote.Start `json:"start,omitempty"`
}

// survey is what is known when a source chooses where to read.
type survey struct {
	topic  topic
	was    position // zero for a source with no mark
	stored map[int32]entry
	// start is the option, which would begin at fresh. Only a source with no mark looks that up.
	start remote.Start
	fresh offsets
	// restart is the token of a restart that the partitions may still have to honour.
	restart string
}

// choice is where to read a partition, where it was first read, and why.
type choice struct {
	next, first int64
	why         string
}

// Reasons for a choice that a source acts on.
const (
	whyReplaced = "a new topic of the same name"
	whyNoOrigin = "the group's offsets, which do not tell where it first started"
)

func (v *survey) isNew() bool { return v.was.Version == 0 && len(v.stored) == 0 }

// isOther reports whether an id is that of an earlier topic. Kafka before 2.8 gives none.
func (v *survey) isOther(id string) bool { return id != "" && v.topic.id != "" && id != v.topic.id }

// replaced reports whether a partition's position was in an earlier topic.
func (v *survey) replaced(partition int32) bool {
	if v.was.Topic != "" {
		return v.isOther(v.was.Topic)
	}
	if e, ok := v.stored[partition]; ok {
		return v.isOther(e.Topic)
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(v.stored)), func(e entry) bool { return v.isOther(e.Topic) })
}

// added reports whether a partition is known to be younger than the application's position.
func (v *survey) added(partition int32) bool {
	if v.was.Partitions > 0 {
		return partition >= v.was.Partitions
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(v.stored)), func(e entry) bool { return e.Partitions > 0 && partition >= e.Partitions })
}

// origin returns where a partition was first read, and under which start. Of offsets without a note,
// that is a guess: the oldest record or, under `start: latest`, the offset itself.
func (v *survey) origin(partition int32, next int64) (int64, remote.Start) {
	if first, ok := v.was.First[partition]; ok {
		return first, v.was.Start
	}
	switch e := v.stored[partition]; {
	case e.Version != 0:
		return e.First, e.Start
	case v.start == remote.Latest:
		return next, remote.Latest
	}
	return oldest, remote.Earliest
}

func (v *survey) rewinds(partition int32) bool {
	return v.was.Version == 0 && v.restart != "" && v.stored[partition].Restart != v.restart
}

func (v *survey) choose(partition int32) choice {
	anew := choice{v.fresh[partition], v.fresh[partition], "start: " + string(v.start)}
	e, isStored := v.stored[partition]
	next, isMarked := v.was.Next[partition]
	if !isMarked {
		next = e.next
	}
	first, start := v.origin(partition, next)
	switch rewinds := v.rewinds(partition); {
	case v.isNew(), rewinds && start != v.start:
		return anew
	case v.replaced(partition):
		return choice{0, 0, whyReplaced}
	case isMarked:
		return choice{next, first, "the checkpoint"}
	case isStored && rewinds && e.Version == 0 && start == remote.Latest:
		return choice{next, first, whyNoOrigin}
	case isStored && rewinds:
		return choice{first, first, "--restart"}
	case isStored:
		return choice{next, first, "the group's offsets"}
	case v.added(partition):
		return choice{0, 0, "a new partition"}
	}
	return choice{oldest, oldest, "a partition with no offset"}
}

// place chooses a position in the partitions that owns accepts, and gives the reasons.
func (v *survey) place(owns func(partition int32) bool) (at position, reasons []string) {
	at = position{Version: markVersion, Next: offsets{}, First: offsets{}, Topic: v.topic.id, Partitions: v.topic.partitions}
	for partition := range v.topic.partitions {
		if !owns(partition) {
			continue
		}
		c := v.choose(partition)
		at.Next[partition] = c.next
		at.First[partition] = c.first
		if !slices.Contains(reasons, c.why) {
			reasons = append(reasons, c.why)
		}
		if !v.isNew() && !v.rewinds(partition) {
			_, start := v.origin(partition, c.next)
			at.Start = cmp.Or(at.Start, start)
		}
	}
	at.Start = cmp.Or(at.Start, v.start)
	return at, reasons
}
