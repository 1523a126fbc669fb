package flowtest

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/saved"
)

// output is what the sinks' hosts and the outside know of a sink's file.
type output struct {
	// kind is a file, a folder or a broker. hosts is where the sink may run.
	kind  deployment.Kind
	hosts []string
	// claim is the epoch that may write, as package claim keeps it, and writer the host that does.
	claim  uint64
	writer *host
	// shown counts a folder's records that are in view, and can never be taken back.
	shown int
}

// placeSink draws, once for each sink, its kind and whether it may move.
func (w *world) placeSink(step *deployment.Step) {
	out := w.outputs[step.ID]
	if out == nil {
		out = &output{kind: deployment.File, hosts: step.Hosts}
		w.outputs[step.ID] = out
		if w.moves && !w.scripted && w.chance(0.7) {
			out.hosts = w.someHosts(oneOf(w, 2, 3))
			if w.chance(0.7) {
				slices.Sort(out.hosts) // It then tends to be lost with the ingress.
			}
		}
		if w.moves && !w.scripted && step.ID != tap {
			out.kind = oneOf(w, deployment.File, deployment.File, deployment.Folder, deployment.Kafka)
		}
		if out.kind == deployment.Kafka && w.chance(0.7) {
			out.hosts = nil
		}
	}
	step.Hosts = out.hosts
	step.Sink.Kind = out.kind
}

// claimed reports whether the sink takes a claim. The others have only the worker's memory of the latest epoch.
func (k *worker) claimed(step int) bool {
	return len(k.Deployment.Steps[step].Hosts) > 1 || k.Deployment.Moves()
}

// openSink returns a file to its mark. With none it is a new sink, which continues its file.
func (k *worker) openSink(step int) error {
	id := k.Deployment.Steps[step].ID
	file, out := k.files[id], k.outputs[id]
	switch {
	case out.kind == deployment.Kafka:
		return nil
	case out.claim > k.Epoch && k.claimed(step):
		k.note("a stale epoch was kept from a file")
		return errors.New("another host writes it")
	case out.claim >= k.Epoch && (out.claim > k.Epoch || out.writer != k.host):
		k.failf("sink %s has two writers: %s in epoch %x, and %s in %x", id, out.writer.name, out.claim, k.name, k.Epoch)
	}
	out.claim = k.Epoch
	out.writer = k.host
	if mark := k.From.Steps[id].Mark; mark != nil {
		if length := int(valueOf(mark)); length <= len(file.items) && length >= out.shown {
			file.truncate(length)
		} else {
			k.failf("sink %s has %d records, %d of them in view, and its checkpoint counts %d", id, len(file.items), out.shown, length)
		}
		out.show(mark)
		k.checkCopies("counts more than sink "+id+" has", func(c saved.Checkpoint) bool {
			return c.Steps[id].Mark == nil || valueOf(c.Steps[id].Mark) <= valueOf(mark)
		})
	}
	k.marks[step] = k.syncSink(id, file)
	return nil
}

func (o *output) show(mark []byte) {
	if o.kind == deployment.Folder && mark != nil {
		o.shown = max(o.shown, int(valueOf(mark)))
	}
}

// settle tells the folders of a checkpoint that counts.
func (w *world) settle(c saved.Checkpoint) {
	for id, out := range w.outputs {
		out.show(c.Steps[id].Mark)
	}
	w.told = max(w.told, c.Next)
	w.checkTold()
}

// fileOf returns what a sink writes to. Once a later epoch has the claim, that is a file with no name.
func (k *worker) fileOf(step int) *file[uint64] {
	id := k.Deployment.Steps[step].ID
	switch out := k.outputs[id]; {
	case out.kind == deployment.Kafka || out.claim == k.Epoch && out.writer == k.host:
	case out.claim > k.Epoch && k.claimed(step):
		k.note("a stale sink wrote")
		return &file[uint64]{}
	default:
		k.failf("sink %s has two writers: %s in epoch %x, and %s in %x", id, out.writer.name, out.claim, k.name, k.Epoch)
	}
	return k.files[id]
}

func (k *worker) syncSink(id string, file *file[uint64]) []byte {
	file.synced = len(file.items)
	if k.outputs[id].kind == deployment.Kafka {
		return nil
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(file.synced))
}

// holds reports whether a sink has what one thread would write. A broker has that at least once, among what was sent again.
func (w *world) holds(id string, want []uint64) bool {
	got := w.files[id].items
	if w.outputs[id].kind != deployment.Kafka {
		return slices.Equal(got, want)
	}
	for _, v := range got {
		if len(want) > 0 && v == want[0] {
			want = want[1:]
		}
	}
	return len(want) == 0
}
