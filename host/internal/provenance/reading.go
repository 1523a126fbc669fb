package provenance

import "sort"

// Input is one of several in a source that each keep an order of their own, such as files or partitions.
type Input struct {
	Name string
	// CaughtUp says that all that it has so far has been read.
	CaughtUp bool
}

// Reading is what a source says of the records of one read.
type Reading struct {
	// Input names the input that they are from. It is "" in a source that has only one.
	Input string
	// Inputs lists those of the source that have not ended, as they stand after these
	// records. It is nil if nothing changed, and is not written to again. One that
	// is yet to be read must be listed, but of many that are read in turn, only the next.
	Inputs []Input
	// CSV says that they were rows of a delimited table.
	CSV bool
	// Flips are the origins, in order, from which on the opposite holds. Only merged records have any.
	Flips []uint32
	// Metadata is in order of origin.
	Metadata []Metadata
}

// IsCSV reports whether the record with an origin was a row of a delimited table.
func (r *Reading) IsCSV(origin uint32) bool { return r.CSV != (r.flipsUpTo(origin)%2 == 1) }

func (r *Reading) flipsUpTo(origin uint32) int {
	return sort.Search(len(r.Flips), func(i int) bool { return r.Flips[i] > origin })
}

// MetadataOf returns that of the record with an origin, or nil.
func (r *Reading) MetadataOf(origin uint32) *Metadata {
	if n := r.metadataUpTo(origin); n > 0 {
		return &r.Metadata[n-1]
	}
	return nil
}

func (r *Reading) metadataUpTo(origin uint32) int {
	return sort.Search(len(r.Metadata), func(i int) bool { return r.Metadata[i].Origin > origin })
}

// MetadataSize is about the bytes that its metadata take in a table.
func (r *Reading) MetadataSize() (size int) {
	for _, m := range r.Metadata {
		size += len(m.Key)
		for _, h := range m.Headers {
			size += len(h.Name) + len(h.Value)
		}
	}
	return size
}
