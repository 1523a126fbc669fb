package flow

import (
	"hash/crc32"
	"slices"

	"github.com/weir/weir/host/internal/flow/saved"
	"github.com/weir/weir/sdk/abi"
)

// A source marks only the ends of chunks. A position within one is the mark before it, and the records to skip.
// Of an unordered place none are skipped: they come again.

// split removes the piece's first n records, fewer than it has, as a piece of their own.
// What was rejected, shed or missed stays with the rest.
func (p *piece) split(n int) piece {
	part := piece{input: p.input, turn: p.turn, count: n, place: p.place, arrived: p.arrived, reading: p.reading, partial: true}
	part.counts.Read = int64(n)
	part.dropping = p.dropping
	part.classes, _ = cutAt(p.classes, n)
	part.picks, _ = cutAt(p.picks, n)
	part.records = p.drop(n)
	if p.after.Mark != nil && !p.place.Unordered {
		part.after.Skip = append(slices.Clip(p.after.Skip), p.gone)
	}
	return part
}

// drop removes the first n records, and returns them.
func (p *piece) drop(n int) abi.Records {
	all := p.records
	for range n {
		origin, record, rest := p.records.Next()
		p.gone.Last = p.place.First + int64(origin)
		if p.gone.Records == 0 {
			p.gone.First = p.gone.Last
			p.gone.Sum = crc32.ChecksumIEEE(record)
		}
		p.gone.Records++
		p.records = rest
	}
	p.gone.Place = p.place.Name
	_, p.classes = cutAt(p.classes, n)
	_, p.picks = cutAt(p.picks, n)
	p.count -= n
	p.counts.Read -= int64(n)
	p.memory = nil
	end := len(all) - len(p.records)
	return all[:end:end]
}

// cutAt splits a list that has an element for each record, or is nil.
func cutAt[T any](list []T, n int) (head, rest []T) {
	if list == nil {
		return nil, nil
	}
	return list[:n:n], list[n:]
}

// absorb takes in the next piece of the same input, which has no records.
func (p *piece) absorb(empty piece) {
	p.counts.Add(empty.counts)
	p.partial = empty.partial
	if empty.inputs != nil {
		p.inputs = empty.inputs
	}
	if empty.after.Mark != nil {
		p.after = empty.after
	}
}

// skip drops from a chunk that is read again what a checkpoint already has, and returns what is still to skip.
// A record that is not what the checkpoint saw ends the skipping: the source no longer has the same input.
func (p *piece) skip(pending []saved.Skip) []saved.Skip {
	i := slices.IndexFunc(pending, func(s saved.Skip) bool { return s.Place == p.place.Name })
	if i < 0 {
		return pending
	}
	if p.place.Unordered {
		return slices.Delete(slices.Clone(pending), i, i+1)
	}
	left, n := pending[i], 0
	for origin, record := range p.records.All() {
		at := p.place.First + int64(origin)
		replaced := at == left.First && left.Sum != 0 && crc32.ChecksumIEEE(record) != left.Sum
		if n == left.Records || at < left.First || at > left.Last || replaced {
			break
		}
		left.First = at
		left.Sum = 0
		n++
	}
	p.drop(n)
	left.Records -= n
	pending = slices.Delete(slices.Clone(pending), i, i+1)
	if p.count == 0 && left.Records > 0 {
		pending = append(pending, left)
	}
	return pending
}

// pass moves an input's position past a piece that is in a batch.
func (in *input) pass(p *piece) {
	if p.after.Mark != nil {
		in.position.Mark = p.after.Mark
	}
	in.position.Skip = p.after.Skip
	in.midChunk = p.partial && (len(p.after.Skip) > 0 || p.place.Unordered)
}

// positions describes all that was cut.
func (t *intake) positions() []saved.Position {
	positions := make([]saved.Position, len(t.inputs))
	for i, in := range t.inputs {
		positions[i] = in.position
		positions[i].Inputs = t.tables.Names(i)
	}
	return positions
}

// midChunk reports whether a position lies within a chunk.
func (t *intake) midChunk() bool { return t.any(func(in *input) bool { return in.midChunk }) }

// unplaced reports whether a chunk that was thinned or merged is partly cut. No count of records to skip describes that.
func (t *intake) unplaced() bool {
	return t.any(func(in *input) bool {
		return in.midChunk && (in.pieces[0].counts.Shed > 0 || in.pieces[0].place.Merged != nil)
	})
}
