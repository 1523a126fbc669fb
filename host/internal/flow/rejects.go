package flow

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/host/status"
)

const (
	// recentRejects are kept for reports, each cut to recentBytes.
	recentRejects, recentBytes = 20, 1024
	// loggedRejects of each step are also logged.
	loggedRejects = 3
)

// rejects sees the records set aside into their file, one batch's at a time. The file commits as a file sink does.
type rejects struct {
	*setting
	epoch uint64
	mark  saved.Rejects
	state rejectsState
	// pending are the lowest batch's, since pendingAt, and who says which step or source rejected each.
	pending   []status.Rejection
	who       []string
	pendingAt time.Time
	// failure is that of the last write.
	failure error
	retryAt time.Time
	recent  []status.Rejection
}

type rejectsState int

const (
	rejectsIdle rejectsState = iota
	rejectsTakingBack
	rejectsWriting
	rejectsFailed
	rejectsWritten
)

func (r *rejects) idle() bool { return r.state == rejectsIdle }

// takeBack begins an epoch at a checkpoint's mark.
func (r *rejects) takeBack(epoch uint64, mark saved.Rejects, keep bool) {
	recent := r.recent
	if mark != r.mark {
		recent = nil
	}
	*r = rejects{setting: r.setting, epoch: epoch, mark: mark, state: rejectsTakingBack, recent: recent}
	r.emit(TakeBack{Epoch: epoch, Named: r.app.RejectedFile(r.Shard), Mark: mark, Keep: keep, Deployment: r.app.Deployment})
}

// written reports whether the lowest batch's rejected records are in the file, and if not sees to that.
func (r *rejects) written(now time.Time, b *flight, trail []message.Visit) bool {
	switch r.state {
	case rejectsWritten:
		r.state = rejectsIdle
		return true
	case rejectsIdle:
		r.collect(b, trail)
		if len(r.pending) == 0 {
			return true
		}
		r.pendingAt = now
		r.write()
	case rejectsFailed:
		if r.reached(now, r.retryAt) {
			r.write()
		}
	default:
	}
	return false
}

func (r *rejects) write() {
	r.state = rejectsWriting
	r.emit(SetAside{Epoch: r.epoch, Rejections: r.pending})
}

func (r *rejects) collect(b *flight, trail []message.Visit) {
	for _, s := range b.spans {
		for _, bad := range s.rejected {
			place, position := s.place.At(bad.Position)
			r.pending = append(r.pending, rejection("source", place.Name, place.Unit, position, message.Rejected{Bytes: bad.Bytes, Reason: bad.Reason}))
			r.who = append(r.who, "the source")
		}
	}
	for _, visit := range trail {
		if len(visit.Rejected) == 0 {
			continue
		}
		stage, described := cmp.Or(r.app.Steps[visit.Step].Service, "sink"), r.app.Describe(visit.Step)
		for _, bad := range visit.Rejected {
			place, position := b.locate(bad.Origin)
			r.pending = append(r.pending, rejection(stage, place.Name, place.Unit, position, bad))
			r.who = append(r.who, described)
		}
	}
}

func rejection(stage, source, unit string, position int64, r message.Rejected) status.Rejection {
	out := status.Rejection{Version: status.Version, Stage: stage, Source: source, Unit: unit, Position: position, Reason: r.Reason, Stack: r.Stack}
	if utf8.Valid(r.Bytes) {
		out.Record = string(r.Bytes)
	} else {
		out.RecordBase64 = r.Bytes
	}
	return out
}

func (r *rejects) answered(now time.Time, e RejectsWritten) {
	r.failure = e.Err
	switch {
	case e.Err != nil:
		r.state = rejectsFailed
		r.retryAt = now.Add(r.Timers.Retry)
	case r.state == rejectsTakingBack:
		r.state = rejectsIdle
		r.mark = e.Mark
	default:
		r.state = rejectsWritten
		r.mark = e.Mark
		r.log()
		r.remember()
		r.pending = nil
		r.who = nil
	}
}

// obstacle says why the lowest batch's records are not yet in the file, if that has failed or takes long.
func (r *rejects) obstacle(now time.Time) string {
	switch {
	case r.failure != nil:
		return fmt.Sprintf("room to set records aside: %v", r.failure)
	case r.state == rejectsWriting && now.Sub(r.pendingAt) >= r.Timers.Retry:
		return r.mark.Path + " to take the records that are set aside"
	}
	return ""
}

func (r *rejects) remember() {
	for _, rejection := range r.pending[max(0, len(r.pending)-recentRejects):] {
		if size := len(rejection.Record) + len(rejection.RecordBase64); size > recentBytes {
			rejection.Size = size
		}
		rejection.Record = strings.ToValidUTF8(strings.Clone(rejection.Record[:min(len(rejection.Record), recentBytes)]), "")
		rejection.RecordBase64 = bytes.Clone(rejection.RecordBase64[:min(len(rejection.RecordBase64), recentBytes)])
		rejection.Record += strings.ToValidUTF8(string(rejection.RecordBase64), "\uFFFD")
		rejection.Stack = ""
		r.recent = append(r.recent[max(0, len(r.recent)+1-recentRejects):], rejection)
	}
}

func (r *rejects) log() {
	for i, rejection := range r.pending {
		nth := r.mention(r.who[i])
		if nth > loggedRejects {
			continue
		}
		text := r.who[i] + " set aside a record"
		switch {
		case rejection.Unit == "line":
			text += fmt.Sprintf(" from %s:%d", rejection.Source, rejection.Position)
		case rejection.Unit == connector.FileUnit:
			text += " from " + rejection.Source
		case rejection.Source != "":
			text += fmt.Sprintf(" from %s, %s %d", rejection.Source, rejection.Unit, rejection.Position)
		}
		text += ": " + rejection.Reason
		if rejection.Stack != "" && nth == 1 {
			text += "\n" + strings.TrimRight(rejection.Stack, "\n")
		}
		r.logf(slog.LevelWarn, "%s", text)
	}
	r.warnOnce("rejected", "records that are set aside go to %s", r.mark.Path)
}
