package flowtest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
)

// A keyed stage takes each batch as parts, one for each host that holds some of its keys, and the next step
// joins them in the order of the input. The core does not know such stages yet. To it the holders are a chain
// of stateful steps, so each has a home, a place on the route and a snapshot; here they work side by side.

// partSteps returns the holders of a keyed stage, and the step that joins their parts.
func partSteps(n *node, drawHosts func() []string) (steps []deployment.Step) {
	for i := range n.parts {
		steps = append(steps, deployment.Step{
			ID: fmt.Sprint(n.id, " part ", i), Service: string(keyed), Stateful: true, Hosts: drawHosts(), Config: fmt.Append(nil, n.parts),
		})
	}
	return append(steps, deployment.Step{ID: n.id + " joined", Service: string(pass), Hosts: n.hosts})
}

// sendParts sends a batch that is for a keyed stage or comes from one, and reports whether it was such a batch.
func (h *host) sendParts(b *message.Batch) bool {
	steps := h.revisions[b.Epoch].Steps
	if b.Part.Of > 0 {
		// The gate has addressed it to the next holder.
		b.Step += b.Part.Of - b.Part.Index - 1
		h.transmit(h.named(b.Route[b.Step].Host), b)
		return true
	}
	if steps[b.Step].Service != string(keyed) {
		return false
	}
	for _, part := range split(b, int(steps[b.Step].Config[0]-'0')) {
		h.transmit(h.named(part.Route[part.Step].Host), part)
	}
	return true
}

// split gives every holder a part, even an empty one. Origins repeat and may be missing, so in a part a record's
// origin is its index in the batch. The first part carries the trail, and the true origins as its table.
func split(b *message.Batch, holders int) []*message.Batch {
	parts := make([]*message.Batch, holders)
	for i := range parts {
		parts[i] = &message.Batch{ID: b.ID, Low: b.Low, Step: b.Step + i, Part: message.Part{Index: i, Of: holders}, Handling: b.Handling, Header: b.Header, Route: b.Route}
	}
	parts[0].Trail = b.Trail
	var index uint32
	for origin, record := range b.Records.All() {
		part := parts[keyOf(valueOf(record))%holders]
		part.Records = part.Records.Append(index, record)
		parts[0].Table = binary.LittleEndian.AppendUint32(parts[0].Table, origin)
		index++
	}
	b.Buffer.Release()
	return parts
}

type partsKey struct {
	seq  uint64
	step int
}

// join returns the whole batch once its last part has come. Parts of different attempts may mix, since holders answer each alike.
func (k *worker) join(part *message.Batch) *message.Batch {
	key := partsKey{part.Seq, part.Step}
	if k.parts[key] == nil {
		k.parts[key] = make([]*message.Batch, part.Part.Of)
	}
	parts := k.parts[key]
	parts[part.Part.Index] = part
	if slices.Contains(parts, nil) {
		return nil
	}
	delete(k.parts, key)
	k.note("parts were joined")

	type indexed struct {
		index  uint32
		record []byte
	}
	var all []indexed
	var visits []message.Visit
	for _, p := range parts {
		visits = append(visits, p.Trail.Visits()...)
		for index, record := range p.Records.All() {
			all = append(all, indexed{index, record})
		}
	}
	slices.SortStableFunc(all, func(a, b indexed) int { return cmp.Compare(a.index, b.index) })
	var records abi.Records
	for _, r := range all {
		records = records.Append(binary.LittleEndian.Uint32(parts[0].Table[4*r.index:]), r.record)
	}
	return &message.Batch{
		ID: part.ID, Low: part.Low, Step: part.Step, Handling: part.Handling, Header: part.Header, Route: part.Route,
		Trail: message.TrailOf(visits...), Records: records,
	}
}
